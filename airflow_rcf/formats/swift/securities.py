"""Securities statements (MT535, MT536, MT537), confirmations (MT515) and settlement (MT540 to MT548)."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from airflow_rcf.formats.contract import FAULT
from airflow_rcf.formats.swift.messages import Damaged, NumberedRecords, Record
from airflow_rcf.formats.swift.sequences import Item, Sequence
from airflow_rcf.formats.swift.values import AMOUNT, day, joined, number, parts

_SCHEME = r"(?:[A-Z0-9]{1,8}/)?"


def _account(item: Item) -> Record:
    return {"Account": re.sub(f"^{_SCHEME}[A-Z]{{4}}/", "", item.text) if item.tag == "97B" else item.text}


def _instrument(item: Item) -> Record:
    isin, description = parts(r"(?s)(?:ISIN +(\S+)\s*)?(.*)", item.text, item.tag)
    return {"Isin": isin, "Description": description}


def _quantity(item: Item) -> Record:
    kind, sign, digits = parts(rf"{_SCHEME}([A-Z]{{4}})/(N?)({AMOUNT})", item.text, item.tag)
    return {"Quantity": number(digits, sign), "QuantityType": kind}


def _price(item: Item) -> Record:
    if item.tag == "90E":
        return {}
    kind, sign, currency, digits = parts(rf"([A-Z]{{4}})/(N?)([A-Z]{{3}})?({AMOUNT})", item.text, item.tag)
    return {"Price": number(digits, sign), "PriceType": kind, "PriceCurrency": currency}


def _amount(item: Item) -> Record:
    sign, currency, digits = parts(rf"(N?)([A-Z]{{3}})({AMOUNT})", item.text, item.tag)
    return {"Amount": number(digits, sign), "Currency": currency}


def _date(name: str) -> Callable[[Item], Record]:
    """A period gives its end. Option B holds a code, such as UKWN, in place of a date."""

    def decode(item: Item) -> Record:
        pattern = "[0-9]+/([0-9]{8})[0-9]*" if item.tag.startswith("69") else "([0-9]{8})(?:[0-9]{6}.*)?"
        return {} if item.tag == "98B" else {name: day(parts(pattern, item.text, item.tag)[0])}

    return decode


def _code(name: str) -> Callable[[Item], Record]:
    return lambda item: {name: item.text}


_DECODERS: list[tuple[Callable[[Item], Record], str]] = [
    (_account, "97:SAFE"),
    (_date("StatementDate"), "98:STAT 69:STAT"),
    (_instrument, "35:"),
    (_quantity, "93:AGGR 36:PSTA 36:ESTT 36:CONF 36:SETT"),
    (_price, "90:DEAL 90:MRKT 90:INDC"),
    (_amount, "19:HOLD 19:PSTA 19:ESTT 19:SETT"),
    (_date("TradeDate"), "98:TRAD"),
    (_date("SettlementDate"), "98:ESET 98:SETT"),
    (_code("Direction"), "22:BUSE 22:REDE"),
    (_code("Reference"), "20:RELA 20:SEME"),
    (_code("Function"), "23:"),
    (_code("Status"), "25:SETT 25:MTCH 25:IPRC 25:CPRC"),
]
"""Each decoder, and the tags and qualifiers that it reads, in order of preference."""
_PREFERENCES = {key: (decode, rank) for decode, keys in _DECODERS for rank, key in enumerate(keys.split())}
_OF_A_DEAL = ("CONFDET", "TRADDET", "FIAC", "SETTRAN", "STAT", "TRANS", "TRAN", "TRANSDET")


def _decode(sequences: Iterable[Sequence], delimiter: str | None = None) -> Record:
    """With no delimiter, the first of several values stands."""
    best: dict[Callable[[Item], Record], tuple[int, list[Item]]] = {}
    for sequence in sequences:
        for item in sequence.items:
            if preference := _PREFERENCES.get(f"{item.tag[:2]}:{item.qualifier}"):
                # A bond may give its amortised amount beside its face amount, which is what is held.
                decode, rank = preference[0], 2 * preference[1] + item.text.startswith("AMOR/")
                if decode not in best or rank < best[decode][0]:
                    best[decode] = rank, [item]
                elif rank == best[decode][0] and delimiter:
                    best[decode][1].append(item)
    pairs = (
        (name, text or "") for decode, (_, items) in best.items() for i in items for name, text in decode(i).items()
    )
    record = joined(pairs, delimiter or "")
    if "Currency" not in record and record.get("PriceCurrency"):
        record["Currency"] = record["PriceCurrency"]
    return record


def deal(root: Sequence, delimiter: str) -> Record:
    """A whole message's values. Other parties' accounts, and the amounts of fees, are left to the raw tags."""
    details = _decode(root.named(*_OF_A_DEAL), delimiter)
    general = _decode(root.named("GENL"))
    return _decode(root.named("AMT")) | _decode(_clients(root, details)) | general | details


def _clients(root: Sequence, details: Record) -> list[Sequence]:
    """A confirmation's account is the investor's, or else that of the side confirmed."""
    side = {"BUYI": "BUYR", "SELL": "SELL"}.get(details.get("Direction") or "")
    parties = list(root.named("CONFPRTY"))
    return [party for role in ("INVE", side) for party in parties if any(i.qualifier == role for i in party.items)]


def statement_records(root: Sequence, kind: str, delimiter: str) -> NumberedRecords:
    """A record for each holding of an MT535, or each transaction of an MT536."""
    general = _decode(root.named("GENL"))
    general.pop("Reference", None)  # The statement's own is not a transaction's.
    if (general.get("Function") or "").startswith("CANC"):
        raise Damaged("The message cancels a statement, so its contents are not to be loaded.")
    is_active = Item("17B", "ACTI", "Y") in (item for part in root.named("GENL") for item in part.items)
    if is_active and not any(root.named("SUBSAFE", "FIN")) and _page(root)[1] == "ONLY":
        raise Damaged("The statement is incomplete: it says that there is activity, and lists none.")
    raw = joined(root.raw(without=("SUBSAFE", "FIN")), delimiter)
    for account in [root, *root.named("SUBSAFE")]:
        shared, shared_raw = general, raw
        if account is not root:
            shared = general | _decode([account])
            shared_raw = raw | joined(account.raw("SUBSAFE/", without=("FIN",)), delimiter)
        for instrument in (child for child in account.children if child.name == "FIN"):
            for line, record in (_holding if kind == "535" else _transactions)(instrument, delimiter):
                yield line, shared | record | shared_raw


def _holding(holding: Sequence, delimiter: str) -> NumberedRecords:
    yield holding.line, _checked([holding]) | joined(holding.raw(), delimiter)


def _transactions(instrument: Sequence, delimiter: str) -> NumberedRecords:
    raw = joined(instrument.raw("FIN/", without=("TRAN",)), delimiter)
    # The instrument's own balances are not the transaction's quantity.
    named = Sequence("", 0, [item for item in instrument.items if not item.tag.startswith("93")])
    for posting in instrument.named("TRAN"):
        record = _checked([*posting.named("TRANSDET"), posting, *posting.named("LINK"), named])
        yield posting.line, record | joined(posting.raw(), delimiter) | raw


def _checked(sequences: list[Sequence]) -> Record:
    try:
        record = _decode(sequences)
    except Damaged as damage:
        return {FAULT: str(damage)}
    lacks = "instrument (:35B:)" if "Isin" not in record else "quantity" if "Quantity" not in record else None
    return record | {FAULT: f"The sequence has no {lacks}."} if lacks else record


def _page(root: Sequence) -> tuple[int, str]:
    text = next((item.text for part in root.named("GENL") for item in part.items if item.tag == "28E"), "1/ONLY")
    page, continuation = parts("([0-9]{1,5})/(ONLY|MORE|LAST)", text, "28E")
    return int(page), continuation


@dataclass
class Pages:
    """The pages seen of each statement."""

    _seen: dict[tuple[str, ...], dict[int, str]] = field(default_factory=dict)

    def note(self, root: Sequence, kind: str) -> None:
        page, continuation = _page(root)
        general = _decode(root.named("GENL"))
        items = [item for part in root.named("GENL") for item in part.items]
        statement = [kind, general.get("Account") or "", general.get("StatementDate") or ""]
        statement += [item.text for item in items if item.qualifier in ("STBA", "STTY")]
        if continuation == "ONLY":
            statement += ["ONLY", *(_decode([part]).get("Account") or "" for part in root.named("SUBSAFE"))]
        if kind != "535":
            statement += [item.text for item in items if re.match("13[AJ]|69", item.tag)]
        pages = self._seen.setdefault(tuple(statement), {})
        if page in pages and kind == "535":
            raise Damaged(f"Page {page} of the statement of account {statement[1]} comes twice. Which is meant?")
        pages[page] = continuation

    @property
    def gaps(self) -> Iterator[str]:
        for (_, account, *_), pages in self._seen.items():
            last = max(pages)
            if pages[last] == "ONLY":
                continue
            missing = next(page for page in range(1, last + 2) if page not in pages)
            if missing < last:
                yield f"the statement of account {account} lacks page {missing}"
            elif pages[last] == "MORE":
                yield f"the statement of account {account} lacks what follows page {last}"
