"""The local book's holdings, as Set and Adjust state them. `positions.py` moves them by transactions."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.local import instruments, portfolios
from airflow_rcf.books.local.database import Session
from airflow_rcf.books.local.properties import as_object, unpacked
from airflow_rcf.books.model import INSTANT_KEY, Answer, Mode, Property
from airflow_rcf.books.rows import LOT_COLUMNS, TEXT, lot_keys, refuse, with_absent

ASKED = "SELECT DISTINCT scope, code, effective_at AS instant FROM instants"
_HOLDING_KEY = (*INSTANT_KEY, "luid", "sub_holding_keys", "currency")


def _with_currency(lots: str) -> str:
    """SQL for these lots and the currency that each is `held_in`: its own, or else its instrument's."""
    return f"""
        SELECT given.*, coalesce(
            given.currency, instruments.currency, CASE WHEN starts_with(luid, 'CCY_') THEN luid[5:] END) AS held_in
        FROM {lots} given LEFT JOIN instruments USING (luid)"""


def last_set(instants: str) -> str:
    """SQL for the `scope`, `code` and `instant` of these rows, and when the portfolio had last been Set."""
    return f"""
        SELECT asked.*, coalesce(effective_at, '-infinity') AS set_at
        FROM ({instants}) asked ASOF LEFT JOIN holding_sets sets
        ON asked.scope = sets.scope AND asked.code = sets.code AND instant >= effective_at"""


def latest_lots(instants: str) -> str:
    """SQL for the lots that stand at each `instant`. A currency that nobody has given is the same as any other."""
    holding = "scope, code, instant, luid, sub_holding_keys"
    return f"""
        SELECT lots.*, instant FROM ({_with_currency("lots")}) lots JOIN ({last_set(instants)}) USING (scope, code)
        WHERE effective_at BETWEEN set_at AND instant
        QUALIFY effective_at = max(effective_at) OVER (PARTITION BY {holding}) OR (
            held_in IS NOT NULL AND effective_at = max(effective_at) OVER (PARTITION BY {holding}, held_in)
            AND effective_at >= max(if(held_in IS NULL, effective_at, set_at)) OVER (PARTITION BY {holding}))"""


def held_at(instants: str) -> str:
    """SQL for the holdings of each `scope` and `code` of these rows, at its `instant`."""
    return f"""
        SELECT scope, code, instant, effective_at, luid, currency, sum(units) AS units, sum(cost) AS cost,
            sub_holding_keys, max(properties) AS properties
        FROM ({latest_lots(instants)}) GROUP BY ALL HAVING sum(units) != 0
        ORDER BY scope, code, instant, luid, sub_holding_keys, currency"""


def read(book: Session, instants: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    found = book.run(held_at(ASKED), instants=instants.select(INSTANT_KEY))
    return shown(found, ("units", "cost"), property_keys)


def shown(held: pl.DataFrame, amounts: Sequence[str], property_keys: Sequence[str]) -> pl.DataFrame:
    """With a column for each of `property_keys`, and for each sub-holding key in use."""
    keys, properties = unpacked(held["sub_holding_keys"]), unpacked(held["properties"])
    asked = dict.fromkeys(property_keys, TEXT)
    rows = with_absent(held.with_columns(*properties, *keys, effective_at="instant"), asked)
    return rows.select(*INSTANT_KEY, "luid", "currency", *amounts, *(asked | {key.name: TEXT for key in keys}))


def adjustments(book: Session, instants: pl.DataFrame) -> pl.DataFrame:
    found = book.run(
        """SELECT *, if(is_set, 'Set', 'Adjust') AS mode
        FROM (SELECT *, rowid AS place FROM lots SEMI JOIN instants USING (scope, code, effective_at))
        FULL JOIN (SELECT *, true AS is_set FROM holding_sets SEMI JOIN instants USING (scope, code, effective_at))
        USING (scope, code, effective_at)
        ORDER BY scope, code, effective_at, place""",
        instants=instants.select(INSTANT_KEY),
    )
    texts = (*unpacked(found["sub_holding_keys"]), *unpacked(found["properties"]))
    return found.select(*INSTANT_KEY, "mode", *LOT_COLUMNS).with_columns(texts)


def write(
    book: Session, mode: Mode, rows: pl.DataFrame, sub_holding_keys: Sequence[str], properties: Sequence[Property]
) -> list[Answer]:
    rows, refused = _refuse_unknown(book, rows)
    lots = _stored(book, rows, sub_holding_keys, [property.key for property in properties])
    if mode == "Set":
        instants = lots.select(INSTANT_KEY).unique()
        book.replace("holding_sets", instants, *INSTANT_KEY)
        book.delete("lots", instants, *INSTANT_KEY)
    else:
        book.run(
            f"""DELETE FROM lots WHERE rowid IN (
                SELECT place FROM ({_with_currency("(SELECT *, rowid AS place FROM lots)")}) old
                JOIN ({_with_currency("stated")}) new USING (scope, code, effective_at, luid, sub_holding_keys)
                WHERE coalesce(old.held_in = new.held_in, true))""",
            stated=lots.select(_HOLDING_KEY).cast({"luid": TEXT, "currency": TEXT}),
        )
    book.insert("lots", lots.drop_nulls("luid"))
    return [Answer("accepted", rows), refused]


def replace(book: Session, rows: pl.DataFrame) -> list[Answer]:
    rows, refused = _refuse_unknown(book, rows)
    instants = rows.select(INSTANT_KEY).unique()
    book.delete("holding_sets", instants, *INSTANT_KEY)
    book.delete("lots", instants, *INSTANT_KEY)
    book.insert("holding_sets", rows.filter(pl.col("mode") == "Set").select(INSTANT_KEY).unique())
    book.insert("lots", _stored(book, rows.drop_nulls(["mode", "luid"]), *lot_keys(rows)))
    return [Answer("accepted", rows), refused]


def _refuse_unknown(book: Session, rows: pl.DataFrame) -> tuple[pl.DataFrame, Answer]:
    faults = (*portfolios.unknown(book, rows), *instruments.unknown(book, rows))
    return refuse(rows, *(fault.drop_nulls().first().over(INSTANT_KEY) for fault in faults))


def _stored(book: Session, rows: pl.DataFrame, keys: Sequence[str], property_keys: Sequence[str]) -> pl.DataFrame:
    """A holding's properties are those of its first lot."""
    rows = with_absent(rows, {"currency": TEXT})
    lots = book.shaped("lots", rows, sub_holding_keys=as_object(rows, keys), properties=as_object(rows, property_keys))
    return lots.with_columns(pl.col("properties").first().over(_HOLDING_KEY)) if property_keys else lots
