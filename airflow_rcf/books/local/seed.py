"""Putting portfolios, groups, instruments, cut labels and transaction types into a local book."""

import datetime
from collections import defaultdict
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl

from airflow_rcf.books.limits import UNIQUE_IDENTIFIER_TYPES, Code, IdentifierType, PropertyKey
from airflow_rcf.books.local import instruments
from airflow_rcf.books.local.database import Session, session
from airflow_rcf.books.local.properties import write_properties
from airflow_rcf.books.model import IDENTIFIER, MESSAGE, Property
from airflow_rcf.books.rows import PORTFOLIO_NAME, look_up
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import Text

Direction = Literal["In", "Out", "None"]
_SIGNS = {"In": 1, "Out": -1, "None": 0}


class Portfolio(Settings):
    scope: Code = setting("Its scope.")
    code: Code = setting("Its code.")
    properties: dict[PropertyKey, Text] = setting("Key to value.", {}, tokens="none")


class PortfolioGroup(Settings):
    scope: Code = setting("Its scope.")
    code: Code = setting("Its code.")
    portfolios: list[Portfolio] = setting("Its members.", [])


class Instrument(Settings):
    scope: Code = setting("Its scope.", "default")
    luid: str | None = setting("Its LUID. By default, that of the instrument it matches, or a new one.", None)
    name: str = setting("Its name.", tokens="none")
    type: str | None = setting("Its instrument type.", None)
    currency: str | None = setting("Its domestic currency.", None)
    identifiers: dict[IdentifierType, str] = setting("Type to value.", {}, tokens="none")
    properties: dict[PropertyKey, Text] = setting("Key to value.", {}, tokens="none")


class CutLabel(Settings):
    code: Code = setting("Its code.")
    time: datetime.time = setting("The local time, such as 16:30.")
    time_zone: ZoneInfo = setting("An IANA zone, such as Europe/London.")


class TransactionType(Settings):
    type: str = setting("Its name, as transactions give it.", tokens="none")
    units: Direction = setting("Which way it moves its instrument, by its units.", "None")
    cash: Direction = setting("Which way it moves cash, by its total consideration.", "None")


class Seed(Settings):
    label = "A seed file"

    portfolios: list[Portfolio] = setting("Portfolios to add or update.", [])
    portfolio_groups: list[PortfolioGroup] = setting("Groups to add or replace.", [])
    instruments: list[Instrument] = setting("Instruments to add or update.", [])
    cut_labels: list[CutLabel] = setting("Cut labels to add or replace.", [])
    transaction_types: list[TransactionType] = setting("Types that move positions, to add or replace.", [])

    def import_into(self, folder: Path) -> None:
        (folder / "drive").mkdir(parents=True, exist_ok=True)
        with session(folder) as book:
            if self.portfolios:
                rows = _frame([{"scope": one.scope, "code": one.code, **one.properties} for one in self.portfolios])
                rows = rows.unique(["scope", "code"], keep="last")
                book.replace("portfolios", rows.select("scope", "code"), "scope", "code")
                write_properties(book, rows, PORTFOLIO_NAME, _properties(rows))
            for group in self.portfolio_groups:
                # An empty group is one row with no member.
                members = [{"scope": one.scope, "code": one.code} for one in group.portfolios] or [{}]
                rows = _frame([{"group_scope": group.scope, "group_code": group.code, **one} for one in members])
                book.replace("portfolio_groups", rows, "group_scope", "group_code")
            for cut in self.cut_labels:
                row = {"code": cut.code, "time": cut.time.isoformat(), "time_zone": cut.time_zone.key}
                book.replace("cut_labels", _frame([row]), "code")
            for one in self.transaction_types:
                signs = {"type": one.type, "units_sign": _SIGNS[one.units], "cash_sign": _SIGNS[one.cash]}
                book.replace("transaction_types", pl.DataFrame([signs]), "type")
            by_scope = defaultdict(list)
            for instrument in self.instruments:
                by_scope[instrument.scope].append(instrument)
            for scope, each in by_scope.items():
                _plant_instruments(book, scope, each)


def _plant_instruments(book: Session, scope: str, seeds: list[Instrument]) -> None:
    rows = _frame(
        [
            {"luid": one.luid, "name": one.name, "type": one.type, "currency": one.currency, **one.properties}
            | {IDENTIFIER + type: value for type, value in one.identifiers.items()}
            for one in seeds
        ]
    ).with_row_index()
    for type in sorted(type for type in UNIQUE_IDENTIFIER_TYPES if IDENTIFIER + type in rows):
        known = instruments.find(book, scope, type, rows[IDENTIFIER + type])
        luids = look_up(pl.col(IDENTIFIER + type), known.select("value", "luid"))
        rows = rows.with_columns(pl.col("luid").fill_null(luids))
    for at in rows.filter(pl.col("luid").is_not_null() & ~pl.col("luid").is_first_distinct())["index"].head(1):
        raise Stop(f"{seeds[at].place()}: this instrument is given twice. Nothing was imported.")
    # Those with a LUID go first, so that no new one takes it.
    for part in (rows.drop_nulls("luid"), rows.filter(pl.col("luid").is_null())):
        _, refused = instruments.upsert(book, scope, part, _properties(rows))
        for at, message in refused.rows.select("index", MESSAGE).head(1).iter_rows():
            raise Stop(f"{seeds[at].place()}: {message} Nothing was imported.")


def _frame(rows: list[dict[str, str | None]] | list[dict[str, str]]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema={name: pl.String for row in rows for name in row})


def _properties(rows: pl.DataFrame) -> list[Property]:
    return [Property(name) for name in rows.columns if "/" in name]
