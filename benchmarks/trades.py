"""The trades job: a value map, an exact product, three checks and two look-ups, from a file into a DuckDB table."""

import json
import os
import shutil
from pathlib import Path

import duckdb
import polars as pl

from airflow_rcf.books.local.seed import Seed
from benchmarks.race import RCF, Contender, script

SIDES = {"B": "Buy", "S": "Sell", "SS": "ShortSell", "BC": "BuyToCover"}
ISIN_PATTERN = "^[A-Z]{2}[A-Z0-9]{9}[0-9]$"
CURRENCIES = ["USD", "EUR", "GBP", "JPY"]


def step(type, /, reads=None, writes=None, **config):
    return {"processorType": type, "inputFlows": reads, "outputFlows": writes, "config": config}


INGEST = step("Ingest", sourceType="Drive", path="/trades*.csv")
MAP = step(
    "MapTransform",
    valueMaps=[{"name": "Sides", "map": SIDES}],
    valueSources=[
        {"name": "Type", "columnReferences": ["Side"], "valueMapName": "Sides"},
        {"name": "Amount", "mathematicalExpression": "Units * Price"},
    ],
)
CHECK = step(
    "DQCheck",
    rules=[
        {"check": "Regex", "field": "Isin", "pattern": ISIN_PATTERN},
        {"check": "GreaterThan", "field": "Units", "value": "0"},
        {"check": "In", "field": "Ccy", "values": CURRENCIES},
    ],
)
PORTFOLIOS = step("PortfolioResolver", resolutionMode="Direct", scope="Bench", portfolioCodeSource="Fund")
INSTRUMENTS = step("InstrumentResolver", identifierType="Isin", identifierSource="Isin")
UPSERT = step(
    "UpsertTransaction",
    transactionIdSource="Id",
    transactionTypeSource="Type",
    transactionDateSource="TradeDate",
    settlementDateSource="SettleDate",
    unitsSource="Units",
    transactionPriceSource="Price",
    totalConsiderationAmountSource="Amount",
    totalConsiderationCurrencySource="Ccy",
)
JOB = [INGEST, MAP, CHECK, PORTFOLIOS, INSTRUMENTS, UPSERT]


def trade_rows(count: int, portfolios: int = 50, instruments: int = 5000, start: int = 0) -> pl.DataFrame:
    row = pl.int_range(start, start + count, dtype=pl.UInt64)

    def pick(salt: int, among: int) -> pl.Expr:
        return row.hash(salt) % among

    def padded(prefix: str, number: pl.Expr, width: int) -> pl.Expr:
        return prefix + number.cast(pl.String).str.zfill(width)

    return pl.select(
        Id=padded("T", row, 9),
        Fund=padded("F", pick(1, portfolios), 4),
        Isin=padded("US", pick(2, instruments), 10),
        Side=pick(3, 4).replace_strict(range(4), list(SIDES)),
        TradeDate=padded("2026-03-", pick(4, 26) + 1, 2),
        SettleDate=padded("2026-03-", pick(4, 26) + 3, 2),
        Units=(pick(5, 10_000) + 1).cast(pl.String),
        Price=(pick(6, 900) + 1).cast(pl.String) + padded(".", pick(7, 10_000), 4),
        Ccy=pick(8, 4).replace_strict(range(4), CURRENCIES),
        Broker=padded("B", pick(9, 40), 2),
    )


class Job:
    """A folder with the job's files, and a seeded book to copy for each run."""

    def __init__(self, folder: Path, portfolios: int = 50, instruments: int = 5000) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self.folder, self.book, self.sizes = folder, folder / "book", (portfolios, instruments)
        codes = [f"F{number:04}" for number in range(portfolios)]
        luids = {f"US{number:010}": f"LUID_{number + 1:08}" for number in range(instruments)}
        known = [{"luid": luid, "name": isin, "identifiers": {"Isin": isin}} for isin, luid in luids.items()]
        Seed.of({"portfolios": [{"scope": "Bench", "code": code} for code in codes], "instruments": known}).import_into(
            self.book
        )
        shutil.copy(self.book / "book.duckdb", folder / "seeded.duckdb")

    def put(self, rows: pl.DataFrame, name: str = "trades.csv") -> "Job":
        """Adds to the file, and dates it long ago, so that no run waits for it."""
        with (path := self.book / "drive" / name).open("ab") as file:
            rows.write_csv(file, separator="|", include_header=not file.tell())
        os.utime(path, (1_700_000_000,) * 2)
        return self

    def fill(self, count: int) -> "Job":
        for start in range(0, count, 1_000_000):
            self.put(trade_rows(min(count - start, 1_000_000), *self.sizes, start))
        return self

    def reset(self) -> None:
        for name in ("runs", "history", "journal", "index", "drive/out"):
            shutil.rmtree(self.book / name, ignore_errors=True)
        shutil.copy(self.folder / "seeded.duckdb", self.book / "book.duckdb")

    def totals(self, stdout: str) -> tuple:
        with duckdb.connect(self.book / "book.duckdb") as book:
            return book.sql("SELECT count(*), sum(amount), count(DISTINCT luid) FROM transactions").fetchall()[0]

    def define(self, steps: list[dict], name: str = "job") -> Path:
        definition = {"name": name, "maxErrors": 10**9, "tasks": [{"name": "load", "processors": steps}]}
        (path := self.folder / f"{name}.json").write_text(json.dumps(definition))
        return path

    def rcf(self, label: str = "rcf run", steps: list[dict] = JOB) -> Contender:
        command = [RCF, "run", self.define(steps), "--local", self.book, "--run-date", "2026-03-31"]
        return Contender(label, command, self.totals if steps[-1] is UPSERT else lambda stdout: None, self.reset)

    def operators(self, label: str = "DAG operators", steps: list[dict] = JOB) -> Contender:
        command = script("operators", self.define(steps))
        env = {
            "AIRFLOW_HOME": str(self.folder / "airflow"),
            "AIRFLOW__RCF__STORE": str(self.book),
            "AIRFLOW_CONN_LUSID_DEFAULT": json.dumps({"conn_type": "rcf_local", "host": str(self.book)}),
        }
        totals = self.totals if steps[-1] is UPSERT else lambda stdout: None
        return Contender(label, command, totals, self.reset, env, times_itself=True)
