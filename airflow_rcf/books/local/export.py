"""The local book's tables, as users see them."""

from pathlib import Path

import polars as pl

from airflow_rcf.books.local import positions
from airflow_rcf.books.local.database import FILE_NAME, Session, session
from airflow_rcf.books.local.entities import LEGAL_ENTITY
from airflow_rcf.books.local.holdings import held_at
from airflow_rcf.formats.json_text import json_object, json_value
from airflow_rcf.settings.errors import Stop, suggest

OBJECT_COLUMNS = {"identifiers", "properties", "subHoldingKeys", "fields", "keys", "values"}
"""These hold JSON text."""


def _object(key: str, rows: str) -> str:
    """SQL for a JSON object of the `key` and `value` columns of some rows."""
    return (
        f"coalesce((SELECT to_json(map_from_entries(list(({key}, value) ORDER BY {key})))::TEXT FROM {rows}), '{{}}')"
    )


_ENTITY_IDENTIFIERS = _object("key", "entity_identifiers WHERE id = entities.id") + " AS identifiers"
_ENTITY_PROPERTIES = _object("key", "latest_properties WHERE owner = 'entity:' || id") + " AS properties"
_EVER = "SELECT scope, code, TIMESTAMP '9999-12-31 23:59:59.999999' AS instant FROM portfolios"
_QUERIES = {
    "portfolios": f"""
        SELECT scope, code, {_object("key", "latest_properties WHERE owner = scope || '/' || code")} AS properties
        FROM portfolios ORDER BY scope, code""",
    "instruments": f"""
        SELECT scope, luid, name, type, currency,
            {_object("type", "identifiers WHERE luid = instruments.luid")} AS identifiers,
            {_object("key", "latest_properties WHERE owner = luid")} AS properties
        FROM instruments ORDER BY luid""",
    "transactions": """
        SELECT scope, code, transaction_id AS transactionId, type, luid, transaction_date AS transactionDate,
            settlement_date AS settlementDate, units, price, amount, currency, price_type AS priceType,
            transaction_currency AS transactionCurrency, exchange_rate AS exchangeRate,
            counterparty_id AS counterpartyId, source, group_id AS transactionGroupId, properties
        FROM transactions ORDER BY scope, code, transaction_date, transaction_id""",
    "holdings": f"""
        SELECT scope, code, effective_at AS effectiveAt, luid, units, cost, currency,
            sub_holding_keys AS subHoldingKeys, properties
        FROM ({held_at(_EVER)})
        ORDER BY scope, code, luid, subHoldingKeys, currency""",
    "quotes": """
        SELECT scope, provider, instrument_id_type AS instrumentIdType, instrument_id AS instrumentId,
            quote_type AS quoteType, field, effective_at AS effectiveAt, value, currency,
            price_source AS priceSource, scale_factor AS scaleFactor
        FROM quotes ORDER BY ALL""",
    "legal-entities": f"""
        SELECT {_ENTITY_IDENTIFIERS}, display_name AS displayName, description, {_ENTITY_PROPERTIES}
        FROM entities WHERE type = '{LEGAL_ENTITY}' ORDER BY ALL""",
    "custom-entities": f"""
        SELECT type[2:] AS type, {_ENTITY_IDENTIFIERS}, display_name AS displayName, description, fields,
            {_ENTITY_PROPERTIES}
        FROM entities WHERE entities.type != '{LEGAL_ENTITY}' ORDER BY ALL""",
    "datasets": """
        SELECT scope, code, effective_at AS effectiveAt, keys, fields AS "values", series_scope AS seriesScope,
            identifier_value AS entityIdentifier
        FROM data_points ORDER BY scope, code, keys, effective_at""",
    "tasks": "SELECT scope, code, fields FROM tasks ORDER BY ALL",
}
TABLES = (*_QUERIES, "positions")


def export_table(folder: Path, table: str) -> pl.DataFrame:
    if table not in TABLES:
        raise Stop(f'There is no table "{table}".' + (suggest(table, TABLES) or f" Use one of: {', '.join(TABLES)}."))
    if not (folder / FILE_NAME).exists() and not (folder / "drive").exists():
        raise Stop(f"There is no local book in {folder}.")
    with session(folder, memory="2GB") as book:
        return book.run(_QUERIES[table]) if table in _QUERIES else _positions(book)


def _positions(book: Session) -> pl.DataFrame:
    renamed = pl.col("portfolio_cost").alias("portfolioCost"), pl.col("sub_holding_keys").alias("subHoldingKeys")
    held = positions.at(book, _EVER)
    return held.select("scope", "code", "luid", "units", "cost", "currency", *renamed, "properties")


def json_lines(rows: pl.DataFrame) -> pl.Series:
    members = (
        (name, (pl.col(name) if name in OBJECT_COLUMNS else json_value(pl.col(name), dtype)).fill_null("null"))
        for name, dtype in rows.schema.items()
    )
    return rows.select(json_object(members)).to_series()
