"""The trades job on inputs of awkward shapes, beside the plain one."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.interfaces import through_both
from benchmarks.trades import INGEST, JOB, Job, step, trade_rows


def plain(folder: Path, count: int) -> tuple[Job, list[dict]]:
    return Job(folder).fill(count), JOB


def wide(folder: Path, count: int) -> tuple[Job, list[dict]]:
    job, extra = Job(folder), [pl.col("Units" if at % 2 else "Broker").alias(f"Extra{at}") for at in range(190)]
    for start in range(0, count, 100_000):
        job.put(trade_rows(min(count - start, 100_000), start=start).with_columns(extra))
    return job, JOB


def deep(folder: Path, count: int) -> tuple[Job, list[dict]]:
    """Fifteen chains of ten value sources, each of which ends in a property."""
    sources = []
    for chain in range(15):
        for depth in range(10):
            name, before = f"V{chain}_{depth}", f"V{chain}_{depth - 1}" if depth else "Units"
            cases = [{"condition": f"{before} gt {chain}", "result": before}, {"condition": "", "result": "1"}]
            is_case = depth % 3 == 2
            sources.append(
                {"name": name} | ({"logicalExpressions": cases} if is_case else {"expression": f"{before} + 1"})
            )
    properties = [
        {"key": f"Transaction/Bench/V{chain}", "source": f"V{chain}_9", "dataType": "Number"} for chain in range(15)
    ]
    sink = JOB[-1] | {"config": JOB[-1]["config"] | {"propertyMappings": properties}}
    return Job(folder).fill(count), [INGEST, step("MapTransform", valueSources=sources), *JOB[1:-1], sink]


def small_files(folder: Path, count: int) -> tuple[Job, list[dict]]:
    job = Job(folder)
    for at, rows in enumerate(trade_rows(count).iter_slices(count // 1000)):
        job.put(rows, f"trades{at:04}.csv")
    return job, JOB


def half_failing(folder: Path, count: int) -> tuple[Job, list[dict]]:
    spoilt = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.col("Units") + "x").otherwise("Units")
    return Job(folder).put(trade_rows(count).with_columns(Units=spoilt)), JOB


SHAPES: dict[str, Callable[[Path, int], tuple[Job, list[dict]]]] = {
    "plain": plain,
    "200 columns": wide,
    "150 value sources, ten deep": deep,
    "2,000 portfolios": lambda folder, count: (Job(folder, portfolios=2000).fill(count), JOB),
    "200,000 instruments": lambda folder, count: (Job(folder, instruments=200_000).fill(count), JOB),
    "1,000 files": small_files,
    "half failing": half_failing,
}


def run(folder: Path, quick: bool) -> None:
    for count in (1000,) if quick else (1000, 1_000_000):
        jobs = ((label, *make(folder / "job", count)) for label, make in SHAPES.items())
        through_both(f"Shapes, {count:,} rows", jobs)
