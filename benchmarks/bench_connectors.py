"""Rows from Postgres and files over SFTP, beside Airflow's own hook and operator. The servers are on loopback."""

import hashlib
import json
import os
import random
import shutil
from pathlib import Path

import polars as pl

from benchmarks.race import RCF, Contender, race, script
from tests.fixtures.postgres import postgres_server
from tests.fixtures.sftp import sftp_server

TRADES = """
CREATE TABLE trades AS SELECT n AS id, 'FUND-' || n % 50 AS fund, 'US' || lpad((n % 5000)::text, 10, '0') AS isin,
    CASE n % 2 WHEN 0 THEN 'BUY' ELSE 'SELL' END AS side, date '2025-03-10' - n % 30 AS traded,
    date '2025-03-12' - n % 30 AS settles, (n % 9973)::numeric(18, 4) AS units,
    (n % 100003 / 100.0)::numeric(18, 6) AS price,
    (n * 1.37)::numeric(18, 2) AS amount, 'USD'::text AS currency
FROM generate_series(1, {rows}) AS n;
"""


def run(folder: Path, quick: bool) -> None:
    os.environ["AIRFLOW_HOME"] = str(folder / "airflow")
    runs = 1 if quick else 3
    _postgres(folder, 10_000 if quick else 1_000_000, runs)
    with sftp_server() as server, server.variant("uncompressed", extra={"compress": "false"}) as uncompressed:
        # The operator takes over a minute on the small files, so they are raced once.
        _sftp(folder, server.id, uncompressed, 5 if quick else 200, 2000, runs=1)
        _sftp(folder, server.id, uncompressed, 1, (1 if quick else 100) * 1_000_000, runs)


def _rcf(folder: Path, processor: dict[str, object]) -> list[str | Path]:
    definition = folder / "dataflow.json"
    definition.write_text(json.dumps({"tasks": [{"name": "fetch", "processors": [processor]}]}))
    return [RCF, "run", definition, "--local", folder / "book", "--json"]


def _postgres(folder: Path, rows: int, runs: int) -> None:
    def stored(stdout: str) -> str:
        ids = pl.scan_parquet(folder / "book/**/flows/default/*.parquet").select(pl.col("id").cast(pl.Int64))
        return "{} {}".format(*ids.select(pl.len(), pl.col("id").sum()).collect().row(0))

    with postgres_server() as server:
        server.execute(TRADES.format(rows=rows))
        server.execute("VACUUM ANALYZE trades")
        query = "SELECT * FROM trades"
        config = {"databaseType": "Postgres", "connectionId": server.id, "query": query}
        command = _rcf(folder, {"processorType": "Query", "outputMode": "Persist", "config": config})
        race(
            f"{rows:,} rows of 10 columns from Postgres (rcf also stores them; get_df makes floats of the numerics)",
            Contender("rcf", command, stored, lambda: shutil.rmtree(folder / "book", ignore_errors=True)),
            Contender("PostgresHook.get_df", script("peer_connectors", "get_df", server.id, query), _last_line),
            runs=runs,
        )


def _last_line(stdout: str) -> str:
    return stdout.splitlines()[-1]


def _sftp(folder: Path, connection: str, uncompressed: str, count: int, size: int, runs: int) -> None:
    source, to = folder / f"outbox-{count}", folder / "inbox"
    source.mkdir()
    for number in range(count):
        (file := source / f"{number}.csv").write_text(random.Random(number).randbytes(size // 2).hex(",", 8)[:size])
        os.utime(file, (0, 1_700_000_000))

    def copied(stdout: str) -> dict[str, str]:
        return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in to.iterdir()}

    def contender(label: str, command: list[str] | list[str | Path]) -> Contender:
        return Contender(label, command, copied, lambda: shutil.rmtree(to, ignore_errors=True))

    config = {
        "source": {"type": "Sftp", "connectionId": connection, "path": f"{source}/*"},
        "destination": {"type": "Local", "path": f"{to}/"},
    }
    # Given a folder, the operator uses one connection. Its hook compresses by default, which loopback does not repay.
    tuned = (
        ("given the folder", "sftp_folder", connection) if count > 1 else ("uncompressed", "sftp_files", uncompressed)
    )
    race(
        f"{count} x {size:,} bytes over SFTP",
        contender("rcf", _rcf(folder, {"processorType": "Transfer", "config": config})),
        contender("SFTPOperator", script("peer_connectors", "sftp_files", connection, source, to)),
        contender(f"SFTPOperator, {tuned[0]}", script("peer_connectors", *tuned[1:], source, to)),
        runs=runs,
    )
