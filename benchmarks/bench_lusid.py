"""From a CSV file to transactions on the wire, beside FINBOURNE's own loader, cocoon.

Ours maps, checks and resolves each row, and is timed as a whole process. Cocoon resolves and checks nothing, is given
fewer rows, and its rate leaves out its imports.
"""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import polars as pl

from benchmarks.lusid_stub import FUNDS, Stub
from benchmarks.race import RCF, ROOT, Contender, race

COCOON = "finbourne-sdk-utils==1.0.15"
NUMBER = pl.Decimal(38, 18)
STEPS = {
    "Ingest": {"sourceType": "Local", "path": "trades.csv", "settleSeconds": 0},
    "MapTransform": {
        "valueMaps": [{"name": "Sides", "map": {"B": "Buy", "S": "Sell"}}],
        "valueSources": [
            {"name": "Type", "columnReferences": ["Side"], "valueMapName": "Sides"},
            {"name": "Amount", "expression": "Units * Price"},
        ],
    },
    "DQCheck": {
        "rules": [
            {"check": "Required", "field": "Ref"},
            {"check": "Regex", "field": "Isin", "pattern": "^[A-Z]{2}[A-Z0-9]{9}[0-9]$"},
            {"check": "GreaterThan", "field": "Units", "value": "0"},
        ]
    },
    "PortfolioResolver": {"resolutionMode": "Direct", "scope": "Bench", "portfolioCodeSource": "Fund"},
    "InstrumentResolver": {"identifierType": "Isin", "identifierSource": "Isin"},
    "UpsertTransaction": {
        "transactionIdSource": "Ref",
        "transactionTypeSource": "Type",
        "transactionDateSource": "Traded",
        "settlementDateSource": "Settled",
        "unitsSource": "Units",
        "transactionPriceSource": "Price",
        "transactionPriceType": "Price",
        "totalConsiderationAmountSource": "Amount",
        "totalConsiderationCurrencySource": "Ccy",
        "propertyMappings": [{"key": f"Transaction/Bench/{name}", "source": name} for name in ("Broker", "Desk")],
    },
}


def run(folder: Path, quick: bool) -> None:
    few, many = (500, 20_000) if quick else (10_000, 1_000_000)
    python = cocoon_python()
    with Stub() as stub:
        for stub.delay in (0, 0.1):
            title = f"transactions, {stub.delay * 1000:.0f} ms added to each request"
            seconds: list[float] = []
            runs = 1 if quick or stub.delay else 3
            race(f"{few:,} {title}", ours(folder, stub, few), cocoon(folder, stub, python, seconds), runs=runs)
            timing = race(f"{many:,} {title}", ours(folder, stub, many), runs=runs)["airflow-rcf"]
            rate, peer = many / timing.seconds, few / statistics.median(seconds)
            print(f"\nRows a second: airflow-rcf {rate:,.0f}, cocoon {peer:,.0f} ({rate / peer:.0f}x).")
        if not quick:
            largest(folder, stub)
        stub.shutdown()


def largest(folder: Path, stub: Stub, count: int = 10_000_000) -> None:
    stub.delay, stub.bodies = 0, OnDisk(folder / "bodies")  # type: ignore[assignment]
    race(f"{count:,} transactions, 0 ms added to each request", ours(folder, stub, count), runs=1)
    stub.bodies.clear()


class OnDisk:
    """In place of the stub's list, since the bodies of ten million transactions come to 5 GB."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def append(self, body: bytes) -> None:
        (self._folder / uuid4().hex).write_bytes(body)

    def __iter__(self) -> Iterator[bytes]:
        return map(Path.read_bytes, self._folder.iterdir())

    def clear(self) -> None:
        for file in self._folder.iterdir():
            file.unlink()


def cocoon_python() -> Path:
    """Its pins clash with Airflow's, so it has an environment of its own, which is kept for the next run."""
    home = ROOT / f".venv-{COCOON.replace('==', '-')}"
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/python", "-m", "pip", "install", "-q", COCOON], check=True)
        (home / "ready").touch()
    return home / "bin/python"


def ours(folder: Path, stub: Stub, count: int) -> Contender:
    total = write_trades(folder / "trades.csv", count)
    processors = [{"processorType": type, "config": config} for type, config in STEPS.items()]
    (folder / "trades.json").write_text(json.dumps({"tasks": [{"name": "load", "processors": processors}]}))

    def reset() -> None:
        stub.bodies.clear()
        shutil.rmtree(folder / "store", ignore_errors=True)

    def result(stdout: str) -> object:
        if (sent := summed(stub, "amount")) != (count, total):
            raise SystemExit(f"The rows and total consideration on the wire are {sent}, not {count, total}.")
        return summed(stub, "units")

    connection = json.dumps({"conn_type": "lusid", "host": stub.url, "password": "benchmark"})
    env = {"AIRFLOW_HOME": str(folder / "airflow"), "AIRFLOW_CONN_LUSID_DEFAULT": connection}
    env["AIRFLOW__RCF__STORE"] = str(folder / "store")
    return Contender("airflow-rcf", [RCF, "run", folder / "trades.json"], result, reset, env)


def cocoon(folder: Path, stub: Stub, python: Path, seconds: list[float]) -> Contender:
    def result(stdout: str) -> object:
        seconds.append(float(stdout.split()[-1]))
        return summed(stub, "units")

    command = [python, ROOT / "benchmarks/peer_lusid.py", stub.url, folder / "trades.csv"]
    return Contender("cocoon", command, result, stub.bodies.clear)


def write_trades(path: Path, count: int) -> Decimal:
    """Gives the exact total consideration."""
    n = pl.int_range(count)
    trades = pl.select(
        Ref=pl.format("T{}", n),
        Fund=pl.format("F{}", n % len(FUNDS)),
        Isin="US" + (n * 7 % 5000).cast(pl.String).str.zfill(10),
        Side=pl.when(n % 3 == 0).then(pl.lit("S")).otherwise(pl.lit("B")),
        Traded=pl.lit("2026-03-02"),
        Settled=pl.lit("2026-03-04"),
        Units=n % 997 + 1,
        Price=pl.format("{}.{}", n % 500 + 1, n % 9973),
        Ccy=pl.lit("USD"),
        Broker=pl.format("Broker {}", n % 20),
        Desk=pl.format("D{}", n % 7),
    )
    trades.write_csv(path)
    return trades.select((pl.col("Units").cast(NUMBER) * pl.col("Price").cast(NUMBER)).sum()).item()


def summed(stub: Stub, key: str) -> tuple[int, Decimal]:
    """How many JSON numbers were sent under this key, and their exact sum."""
    found = (pl.Series([body.decode()]).str.extract_all(f'"{key}": ?[-0-9.]+').item() for body in stub.bodies)
    numbers = pl.concat(found).str.extract("([-0-9.]+)$").cast(NUMBER)
    return len(numbers), numbers.sum()
