"""Works out one outcome for each source record from the steps' ledgers."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from airflow_rcf.flows.run import Receipts, Run
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.contract import LINE
from airflow_rcf.records.columns import CAUSE, FILE, ID, IS_LIVE, LABEL, LEG
from airflow_rcf.records.flow import FlowRef
from airflow_rcf.records.ids import RECORD_IDS
from airflow_rcf.records.ledger import ENTRIES, MATCHED_PORTFOLIO, UNMATCHED_PORTFOLIO, Kind
from airflow_rcf.records.parts import read_part
from airflow_rcf.runs.receipt import LEDGER, MEMBERS
from airflow_rcf.settings.errors import plural

OUTCOMES = ("skipped", "loaded", "pending", "failed")
"""Each beats those before it."""
STEP = "step"
AGGREGATE = "rcf:aggregate"
MEMBER_COLUMNS = (ID, FILE, LINE, LABEL)
"""A `MEMBERS` table has these for each member, and its aggregate's id in `AGGREGATE`."""
_ORIGIN = RECORD_IDS.step_of(pl.col(ID))


class Outcomes:
    def __init__(self, run: Run, receipts: Receipts) -> None:
        self._run, self._receipts = run, receipts

    def entries(self, *kinds: Kind) -> pl.LazyFrame:
        """Ledger entries with the number of their `STEP`. One about an aggregate stands for each of its members."""
        none = pl.LazyFrame(schema={**ENTRIES, STEP: pl.UInt16})
        return self._about_sources(pl.concat([none, *self._ledgers(kinds)]))

    def _ledgers(self, kinds: tuple[Kind, ...]) -> Iterator[pl.LazyFrame]:
        for step, receipt in self._receipts.items():
            ledger = self._run.table(LEDGER, [receipt])
            if ledger is not None:
                yield ledger.filter(pl.col("kind").is_in(kinds)).with_columns(
                    pl.lit(step.number, pl.UInt16).alias(STEP)
                )

    def _about_sources(self, entries: pl.LazyFrame) -> pl.LazyFrame:
        columns = entries.collect_schema().names()
        for step, receipt in reversed(self._receipts.items()):
            members = self._run.table(MEMBERS, [receipt])
            if members is not None:
                aggregates = entries.rename({ID: AGGREGATE}).drop(MEMBER_COLUMNS, strict=False)
                each = aggregates.join(members, on=AGGREGATE).select(columns)
                entries = pl.concat([entries.filter(step.number != _ORIGIN), each])
        return entries

    @cached_property
    def faults(self) -> pl.DataFrame:
        """The failed and flagged entries, except those whose record then proved to belong to none of our portfolios."""
        return self.counted("failed", "flagged")

    def counted(self, *kinds: Kind) -> pl.DataFrame:
        """The entries of these kinds, except those about records whose portfolio code matched nothing."""
        found = self.entries(*kinds).collect()
        if found.is_empty():
            return found
        unmatched, matched = (
            self.entries(kind).select(ID, pl.col(CAUSE).alias(STEP))
            for kind in (UNMATCHED_PORTFOLIO, MATCHED_PORTFOLIO)
        )
        excused = unmatched.join(matched, on=[ID, STEP], how="anti")
        return found.lazy().join(excused, on=[ID, STEP], how="anti", maintain_order="left").collect()

    @cached_property
    def failures(self) -> pl.DataFrame:
        return self.faults.filter(pl.col("kind") == "failed")

    def over_limit(self) -> str | None:
        """Which `maxErrors` has been passed, if any."""
        for task, limit, count in self._failures_by_task():
            if limit is not None and count > limit:
                allowed = f"its maxErrors (MaxIngestionFailures) of {limit}"
                return f'{plural(count, "record")} failed in the task "{task}", more than {allowed}.'
        count, limit = self.failures[ID].n_unique(), self._run.max_errors
        if limit is not None and count > limit:
            return f"{plural(count, 'record')} failed, more than the maxErrors of {limit}."
        return None

    def has_failures_without_limit(self) -> bool:
        return self._run.max_errors is None and any(limit is None for _, limit, _ in self._failures_by_task())

    def _failures_by_task(self) -> list[tuple[str | None, int | None, int]]:
        """A failure counts against the task it happened in, or else the one that read it, if that has a limit."""
        limited = [step for step in self._run.steps if step.max_errors is not None]
        tasks, limits = {step.number: step.task for step in limited}, {step.task: step.max_errors for step in limited}
        task = pl.coalesce(
            n.replace_strict(tasks, default=None, return_dtype=pl.String) for n in (pl.col(STEP), _ORIGIN)
        )
        counts = self.failures.group_by(task.alias("task")).agg(pl.col(ID).n_unique()).sort("task")
        return [(name, limits.get(name), count) for name, count in counts.iter_rows()]

    @cached_property
    def by_source(self) -> dict[Step, pl.Series]:
        """For each step that read records: the position in `OUTCOMES` of each record's outcome."""
        # Whatever a source had read when it stopped is pending.
        found = {
            step: pl.repeat(
                OUTCOMES.index("pending" if receipt.stop else "skipped"), receipt.read, dtype=pl.UInt8, eager=True
            )
            for step, receipt in self._receipts.items()
            if receipt.read
        }
        ids = {
            "loaded": self.entries("loaded").select(ID),
            "pending": pl.concat([self.counted("pending").lazy().select(ID), self._about_sources(self._waiting())]),
            "failed": self.failures.lazy().select(ID),
        }
        for outcome, frame in ids.items():
            collected = frame.collect(engine="streaming")[ID]
            for step, outcomes in found.items():
                own = RECORD_IDS.position_of(collected.filter(RECORD_IDS.step_of(collected) == step.number))
                outcomes.scatter(own.cast(pl.UInt32), OUTCOMES.index(outcome))
        return found

    def counts(self) -> dict[str, int]:
        found = self.by_source.values()
        counts = {name: sum(int((each == at).sum()) for each in found) for at, name in enumerate(OUTCOMES)}
        return {"read": sum(map(len, found))} | {
            name: counts[name] for name in ("loaded", "skipped", "failed", "pending")
        }

    def _waiting(self) -> pl.LazyFrame:
        """The records in front of a step that did not finish, less any that it had written."""
        finished = {step.key: receipt for step, receipt in self._receipts.items() if not receipt.stop}
        waiting = [pl.LazyFrame(schema={ID: pl.UInt64})]
        for step in self._run.steps:
            if step.key in finished:
                continue
            ledger = self._run.table(LEDGER, [self._receipts[step]]) if step in self._receipts else None
            for key, port in step.inputs:
                if key in finished and port in finished[key].flows:
                    waiting += self._not_loaded(finished[key].flows[port], ledger)
        return pl.concat(waiting)

    def _not_loaded(self, flow: FlowRef, ledger: pl.LazyFrame | None) -> Iterator[pl.LazyFrame]:
        for part in flow.parts:
            rows = read_part(self._run.store, part, frozenset()).filter(IS_LIVE)[[ID, LEG]].lazy()
            if ledger is not None:
                rows = rows.join(ledger.filter(pl.col("kind") == "loaded"), on=[ID, LEG], how="anti")
            yield rows.select(ID)
