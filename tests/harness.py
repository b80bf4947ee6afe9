"""Short ways to write definitions, and a workspace in which to run them."""

import json
import os
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count

from airflow_rcf.books.local.export import export_table, json_lines
from airflow_rcf.books.local.seed import Seed
from airflow_rcf.reporting.failed_records import failed_csv
from airflow_rcf.reporting.report import Report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run
from airflow_rcf.store.local import LocalStore

APPLE, BP, NESTLE = ISINS = ("US0378331005", "GB0007980591", "CH0038863350")
LUIDS = {isin: f"LUID_0000010{at}" for at, isin in enumerate(ISINS)}
SEED = {
    "portfolios": [{"scope": "Fund", "code": code} for code in ("GROWTH", "INCOME")],
    "instruments": [
        {"luid": luid, "name": isin, "identifiers": {"Isin": isin, "ClientInternal": luid}}
        for isin, luid in LUIDS.items()
    ],
}
BEFORE = {("GROWTH", APPLE): 1, ("GROWTH", BP): 2, ("INCOME", APPLE): 3}
"""What the fixture `yesterdays_holdings` puts in the book."""
GOOD = [("GROWTH", APPLE, 10), ("INCOME", APPLE, 30)]


def processor(type, /, reads=None, writes=None, mode=None, **config):
    wiring = {"inputFlows": reads, "outputFlows": writes, "outputMode": mode}
    return {"processorType": type, "config": config} | {key: value for key, value in wiring.items() if value}


def pipeline(*processors, **details):
    return {"name": "feed", "details": {"tasks": [{"name": "load", "processors": list(processors)}], **details}}


def read(path="/in.csv", **config):
    return processor("Ingest", **{"sourceType": "Drive", "path": path} | config)


def write(path="/out.json", **config):
    return processor("SinkFile", **{"format": "Json", "destination": {"type": "Drive", "path": path}} | config)


def find_portfolios(**config):
    return processor(
        "PortfolioResolver", **{"resolutionMode": "Direct", "scope": "Fund", "portfolioCodeSource": "Account"} | config
    )


def find_instruments(**config):
    return processor("InstrumentResolver", **{"identifierType": "Isin", "identifierSource": "Isin"} | config)


def load_trades(**config):
    """For a file with the columns Ref, Account, Isin, Day and Qty."""
    sources = {"transactionIdSource": "Ref", "transactionDateSource": "Day", "unitsSource": "Qty"}
    return processor(
        "UpsertTransaction", **sources | {"transactionType": "Buy", "totalConsiderationCurrency": "USD"} | config
    )


def load_holdings(how="Set", **config):
    """For a file with the columns Account, Isin and Qty."""
    step = processor("UpsertHoldings", **{"unitsSource": "Qty"} | config)
    return step | {"config": step["config"] | {"mode": how}}


def trades_feed(source=None, **details):
    return pipeline(source or read(), find_portfolios(), find_instruments(), load_trades(), **details)


def _tolerant_feed(sink, middle, source):
    """It allows for failed records."""
    return pipeline(source or read(), *middle, find_portfolios(), find_instruments(), sink, maxErrors=99)


def tolerant_trades(*middle, source=None, **config):
    return _tolerant_feed(load_trades(**config), middle, source)


def tolerant_holdings(*middle, how="Set", source=None, **config):
    return _tolerant_feed(load_holdings(how, **config), middle, source)


def csv(header, *rows):
    return "".join(f"{row if isinstance(row, str) else ','.join(map(str, row))}\n" for row in (header, *rows))


def trades(*rows):
    """From (ref, quantity), or (ref, quantity, account, isin)."""
    filled = ((*row, *("GROWTH", APPLE)[len(row) - 2 :]) for row in rows)
    return csv("Ref,Qty,Account,Isin,Day", *((*row, "2026-03-02") for row in filled))


def positions(*rows):
    return csv("Account,Isin,Qty", *rows)


@dataclass
class RunResult:
    report: Report
    problems: list[dict]

    @property
    def status(self):
        return self.report.status

    @property
    def counts(self):
        """Those of loaded, skipped, failed and pending that are not 0."""
        return {name: number for name, number in self.report.counts.items() if number and name != "read"}

    @property
    def failures(self):
        """Line to message."""
        return {one["line"]: one["message"] for one in self.problems if one["outcome"] == "failed"}

    @property
    def messages(self):
        return "\n".join([self.report.message, *self.report.errors, *(one["message"] for one in self.problems)])


class Workspace:
    """A local book with its Drive, and a folder of definitions."""

    def __init__(self, folder, fused=True):
        self.fused = fused
        self.folder, self.book, self.drive = folder, folder / "book", folder / "book/drive"
        self.store = LocalStore(self.book)
        self._ticks = count()
        self.drive.mkdir(parents=True)

    def seed(self, seed=SEED):
        Seed.of(seed).import_into(self.book)
        return self

    def put(self, files):
        """Each file is long finished, and newer than the one before."""
        for name, content in files.items():
            (path := self.drive / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            os.utime(path, (1_700_000_000 + 60 * next(self._ticks),) * 2)

    def define(self, definition, name="feed.json"):
        (path := self.folder / "flows" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(definition if isinstance(definition, str) else json.dumps(definition, indent=1))
        return path

    def start(self, definition, run_date="2026-03-02", is_local=True, **options):
        """Without `is_local`, the book is the definition's connection."""
        dataflow = load_dataflow(self.define(definition))
        dates = dataflow.dates(datetime.now(UTC), date.fromisoformat(run_date))
        local = self.book if is_local else None
        return start_run(dataflow, self.store, f"run{next(self._ticks)}", dates, Options(**options), local)

    def run(self, definition, files=None, **how):
        """`files` is a dict for `put`, or the text of in.csv."""
        self.put({"in.csv": files} if isinstance(files, str | bytes) else files or {})
        return self.result_of(run_all(self.start(definition, **how), fused=self.fused))

    def result_of(self, report):
        counts = report.counts
        assert counts["read"] == counts["loaded"] + counts["skipped"] + counts["failed"] + counts["pending"]
        return RunResult(report, report.problems(self.store).collect().to_dicts())

    def failed_csv(self, run):
        return failed_csv(RunFolder(self.store, run.report.folder)).decode("utf-8-sig")

    def table(self, name):
        return [json.loads(line, parse_float=Decimal) for line in json_lines(export_table(self.book, name))]

    def exported(self, name="out.json"):
        return json.loads((self.drive / name).read_text(), parse_float=Decimal)

    @property
    def transactions(self):
        return {row["transactionId"]: row["units"] for row in self.table("transactions")}

    @property
    def holdings(self):
        isins = {luid: isin for isin, luid in LUIDS.items()}
        return {(row["code"], isins.get(row["luid"], row["luid"])): row["units"] for row in self.table("holdings")}
