"""Rows of a plan, as people read them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from msgspec import Struct

from airflow_rcf.books.model import IDENTIFIER, QUOTE_KEY
from airflow_rcf.books.rows import column_as_text
from airflow_rcf.plans.columns import BEFORE, DIFFERS, HELD, IS_CANCEL, NEW, REPLACES, REVISED, own_values
from airflow_rcf.plans.names import InstrumentNames
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import TABLE, Journal

MOST_LISTED = 200
_NOUNS = {"transactions": "transaction", "holdings": "holding", "quotes": "quote", "instruments": "instrument"}
_REMOVALS = {"transactions": "cancelled", "holdings": "zeroed"}
_KEYS = {"scope", "code", "transaction_id", "sub_holding_keys", "identity", *QUOTE_KEY}
_MAIN_VALUES = ("type", "units", "price", "amount", "cost", "value", "currency", "transaction_date")
COMPARED_ENTITIES = tuple(_NOUNS)


class Change(Struct, kw_only=True, rename="camel"):
    entity: str
    kind: str
    """`new`, `changed` or `removed`."""
    key: dict[str, str]
    luid: str | None
    before: dict[str, str | None]
    after: dict[str, str | None]
    """Every value of what is new or removed, and otherwise those that differ."""

    is_taken_back: bool = False
    """A holding's adjustment is removed, which does not make it zero."""

    def sentence(self, names: Mapping[str, str]) -> str:
        kind = self.kind
        if kind == "removed":
            kind = "taken back" if self.is_taken_back else _REMOVALS.get(self.entity, kind)
        return f"{kind} {_NOUNS[self.entity]} {self._subject(names)}: {self._details(names)}".removesuffix(": ")

    def _subject(self, names: Mapping[str, str]) -> str:
        key, instrument = self.key, names.get(self.luid or "", self.luid)
        if self.entity == "instruments":
            return str(self.after.get("name") if self.kind == "new" else instrument)
        if self.entity == "transactions":
            return f"{key['scope']}/{key['code']} {key['transaction_id']} in {instrument}"
        when = _short(key["effective_at"])
        if self.entity == "holdings":
            keys = f" [{key['sub_holding_keys']}]" if key.get("sub_holding_keys") else ""
            return f"{key['scope']}/{key['code']} {instrument}{keys} at {when}"
        id = key["instrument_id"]
        series = names.get(id, f"{key['instrument_id_type']} {id}")
        return f"{key['scope']} {series} {key['field']} {key['quote_type']} at {when}"

    def _details(self, names: Mapping[str, str]) -> str:
        def shown(value: str | None) -> str:
            return "empty" if value is None else names.get(value, _short(value))

        if self.kind == "changed":
            changes = ((_label(name), shown(self.before[name]), shown(self.after[name])) for name in self.after)
            return ", ".join(f"{name} from {old} to {new}" for name, old, new in changes) or "its tax lots differ"
        values = self.after if self.kind == "new" else self.before
        main = [*(name for name in values if name.startswith(IDENTIFIER)), *_MAIN_VALUES]
        return ", ".join(f"{_label(name)} {shown(values[name])}" for name in main if name in values)


def changes_in(entity: str, rows: pl.DataFrame) -> Iterator[Change]:
    """A change for each row that was read from the journal."""
    is_value = {name: name.startswith(BEFORE) or name in own_values(rows) for name in rows.columns}
    texts = rows.select(
        *(column_as_text(rows, name).alias(name) for name in rows.columns if is_value[name]),
        pl.selectors.by_name(TABLE, IS_CANCEL, DIFFERS, REPLACES, require_all=False),
    )
    keys = [name for name in texts.columns if name in _KEYS]
    values = [name for name in own_values(texts) if name not in _KEYS]
    olds = [name.removeprefix(BEFORE) for name in texts.columns if name.startswith(BEFORE)]
    for row in texts.iter_rows(named=True):
        before: dict[str, Any] = {}
        after: dict[str, Any] = {}
        if row[TABLE].endswith(NEW):
            kind, after = "new", {name: row[name] for name in values if row[name] is not None}
        elif row[IS_CANCEL]:
            kind, before = "removed", {name: row[BEFORE + name] for name in olds if row[BEFORE + name] is not None}
        else:
            kind, differing = "changed", (row[DIFFERS] or "").splitlines()
            before = {name: row.get(BEFORE + name) for name in differing}
            after = {name: row.get(name) for name in differing}
        key = {name: row[name] for name in keys if row[name] is not None}
        is_taken_back = entity == "holdings" and bool(row.get(REPLACES)) and row["units"] is None
        yield Change(
            entity=entity,
            kind=kind,
            key=key,
            luid=row.get("luid"),
            before=before,
            after=after,
            is_taken_back=is_taken_back,
        )


def instruments_in(changes: Sequence[Change]) -> Iterator[str | None]:
    """The LUIDs that their sentences name."""
    for change in changes:
        yield change.luid
        yield change.before.get("luid")
        if change.key.get("instrument_id_type") == "LusidInstrumentId":
            yield change.key["instrument_id"]


def first_changes(journal: Journal, retried: Sequence[Entry], entry: Entry, names: InstrumentNames) -> list[str]:
    """A step's first changes: what is held, and then what removes or changes something, come first."""
    if entry.entity not in COMPARED_ENTITIES:
        return []
    listed: list[tuple[str, Change]] = []
    for label, entries in ((HELD, [entry]), ("", [*retried, entry])):
        for table in (REVISED, NEW):
            rows = journal.read(entries, [label + table], first=MOST_LISTED)
            if rows is not None:
                rows = rows.sort(IS_CANCEL, descending=True, maintain_order=True) if table == REVISED else rows
                listed += [(label, change) for change in changes_in(entry.entity, rows.head(MOST_LISTED))]
    listed = listed[:MOST_LISTED]
    known = names.of(instruments_in([change for _, change in listed]))
    return [("held: " if label else "") + change.sentence(known) for label, change in listed]


def _label(name: str) -> str:
    if name == "luid":
        return "instrument"
    return name.removeprefix(IDENTIFIER) if ":" in name or "/" in name else name.replace("_", " ")


def _short(text: str) -> str:
    return text.removesuffix("T00:00:00Z")
