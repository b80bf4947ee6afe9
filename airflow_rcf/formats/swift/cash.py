"""Cash statements (MT940, MT942, MT950) and payments (MT103, MT202)."""

import re
from collections.abc import Callable
from decimal import Context, Decimal
from functools import reduce

from airflow_rcf.formats.contract import FAULT
from airflow_rcf.formats.swift.messages import Damaged, Message, NumberedRecords, Record, Tag
from airflow_rcf.formats.swift.values import AMOUNT, day, joined, nearest_day, number, parts

_BALANCE = rf"([CD])([0-9]{{6}})([A-Z]{{3}})({AMOUNT}|[0-9]{{1,30}})(?s:\n.*)?"
_ENTRY = re.compile(
    r"([0-9]{6})(?:([0-9]{4})| {4})?([RE]?[CD])[A-Z]?([0-9]{1,30}(?:,[0-9]{0,30})?)([NSF].{3})"
    r"(.*?)(?://(.*))?(?s:\n.*)?"
)
_DEBITS = ("D", "RC", "ED")
_EXACT = Context(prec=80)


class CashStatements:
    """Follows each account from page to page: an intermediate closing balance must open the next."""

    def __init__(self, delimiter: str, warn: Callable[[str], None]) -> None:
        self._delimiter, self._warn = delimiter, warn
        self._awaited: dict[tuple[str | None, str | None], tuple[str | None, str | None]] = {}
        self._gaps: list[str] = []

    @property
    def gaps(self) -> list[str]:
        return self._gaps + [f"the statement of account {account} lacks its last page" for account, _ in self._awaited]

    def records(self, message: Message, kind: str) -> NumberedRecords:
        entries: list[list[Tag]] = []
        rest, is_in_entry = [], False
        for tag in message.tags:
            if tag.name == "61":
                entries.append([])
            if is_in_entry := tag.name == "61" or (is_in_entry and tag.name in ("86", "NS")):
                entries[-1].append(tag)
            else:
                rest.append((f"Statement/{tag.name}" if tag.name in ("86", "NS") else tag.name, tag.text))
        raw = joined(rest, self._delimiter)
        statement = _statement(raw, is_interim=kind == "942")
        self._follow(statement, raw)
        amounts = []
        for tags in entries:
            try:
                entry = _entry(tags, self._delimiter)
            except Damaged as damage:
                entry = {FAULT: str(damage), "61": tags[0].text}
            amounts.append(entry.get("Amount"))
            yield tags[0].line, {**statement, **entry, **raw}
        self._check_sum(statement, amounts, message.line)

    def _follow(self, statement: Record, raw: Record) -> None:
        account = statement["Account"], statement["Currency"]
        page = raw.get("28C") or raw.get("28")
        awaited = self._awaited.pop(account, None)
        is_next = awaited and awaited[0] == _plain(statement["OpeningBalance"]) and _follows(awaited[1], page)
        if ("60M" in raw and not is_next) or ("60F" in raw and awaited):
            self._gaps.append(f"the statement of account {account[0]} lacks a page before {page or 'its last'}")
        if "62M" in raw:
            self._awaited[account] = _plain(statement["ClosingBalance"]), page

    def _check_sum(self, statement: Record, amounts: list[str | None], line: int) -> None:
        opening, closing = statement["OpeningBalance"], statement["ClosingBalance"]
        if opening and closing and all(amounts):
            total = reduce(_EXACT.add, map(Decimal, filter(None, amounts)), Decimal(opening))
            if total != Decimal(closing):
                self._warn(f"{line}: the statement's lines lead to {total}, and its closing balance is {closing}.")


def _plain(balance: str | None) -> str | None:
    return balance and str(Decimal(balance).normalize(_EXACT))


def _follows(earlier: str | None, later: str | None) -> bool:
    """Banks that give each page a new statement number cannot be checked this way."""
    before, after = (re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", page or "") for page in (earlier, later))
    return not (before and after and before[1] == after[1]) or int(after[2]) == int(before[2]) + 1


def _statement(raw: Record, is_interim: bool) -> Record:
    account = raw.get("25") or raw.get("25P")
    if not account:
        raise Damaged("The statement has no account (:25:).")
    statement: Record = {"Account": account.partition("\n")[0].strip(), "StatementDate": None, "Currency": None}
    for name, tag in (("OpeningBalance", "60"), ("ClosingBalance", "62")):
        statement[name] = None
        if text := raw.get(f"{tag}F") or raw.get(f"{tag}M"):
            mark, date, currency, amount = parts(_BALANCE, text, f"{tag}F")
            statement |= {name: number(amount, mark == "D"), "Currency": currency}
            statement["StatementDate"] = day(date) if tag == "62" else None
        elif not is_interim:
            raise Damaged(f"The statement is incomplete: it has no :{tag}F: or :{tag}M: balance.")
    if is_interim and (limit := raw.get("34F")):
        statement["Currency"] = limit[:3]
    if is_interim and (made := raw.get("13D") or raw.get("13")):
        statement["StatementDate"] = day(parts("([0-9]{6}).*", made, "13D")[0])
    return statement


def _entry(tags: list[Tag], delimiter: str) -> Record:
    found = _ENTRY.fullmatch(tags[0].text)
    if not found:
        raise Damaged(f'The statement line cannot be "{tags[0].text[:100]}".')
    valued, entered, mark, amount, kind, reference, bank_reference = found.groups()
    value_date = day(valued)
    raw = joined([tag[:2] for tag in tags], delimiter) if tags[2:] else {tag.name: tag.text for tag in tags}
    return {
        "ValueDate": value_date,
        "EntryDate": entered and nearest_day(entered, value_date),
        "Amount": number(amount, mark in _DEBITS),
        "Mark": mark,
        "TransactionType": kind,
        "Reference": reference.strip(),
        "BankReference": bank_reference,
        "Narrative": raw.get("86"),
        **raw,
    }


def payment(tags: list[Tag]) -> Record:
    def account(*kinds: str) -> str | None:
        texts = (tag.text for kind in kinds for tag in tags if tag.name.startswith(kind))
        return next((found[1] for text in texts if (found := re.match(r"(?:/[CD](?=/))?/([^/\n].*)", text))), None)

    texts = {tag.name: tag.text for tag in reversed(tags)}
    date, currency, amount = parts(f"([0-9]{{6}})([A-Z]{{3}})({AMOUNT})", texts.get("32A", ""), "32A")
    is_between_banks = any(name.startswith("58") for name in texts)
    return {
        "Account": account("53", "52") if is_between_banks else account("50", "53"),
        "BeneficiaryAccount": account("58" if is_between_banks else "59"),
        "ValueDate": day(date),
        "Currency": currency,
        "Amount": number(amount),
        "Reference": texts.get("20"),
    }
