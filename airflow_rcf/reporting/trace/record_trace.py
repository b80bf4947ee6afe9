"""What each step did to one record.

A run stores only the fields that later steps read, and `rcf run` stores nothing between row-wise steps. The gaps are
filled by applying the run's own definition to the record again. What the run did store always wins.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace

import polars as pl

from airflow_rcf.expressions.dates import format_instants
from airflow_rcf.expressions.fields import HIDDEN, Fields, columns_for, field_names, stack
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.executor.row_processors import apply_to
from airflow_rcf.flows.outcomes import AGGREGATE, OUTCOMES, STEP, Outcomes
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.flows.run import Receipts, Run, files_of
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.step import Link, Step
from airflow_rcf.formats.contract import EXTRA, LINE
from airflow_rcf.records.columns import FILE, FILTERED, ID, IS_LIVE, IS_SET_ASIDE, LEG, ORIGINAL, ROW, TYPE
from airflow_rcf.records.flow import FlowRef, pruned
from airflow_rcf.records.ids import RECORD_IDS
from airflow_rcf.records.ledger import UNMATCHED_PORTFOLIO, Kind
from airflow_rcf.records.parts import read_part
from airflow_rcf.runs.receipt import MEMBERS
from airflow_rcf.settings.errors import RcfError
from airflow_rcf.settings.names import fold

_KINDS: dict[Kind, str] = {
    "failed": "Failed",
    "flagged": "Flagged",
    "pending": "Not written",
    "skipped": "Skipped",
    UNMATCHED_PORTFOLIO: "Not ours",
    "warning": "Warning",
    "loaded": "Loaded",
}
_LEFT_OUT = ["failed", "flagged", "pending", UNMATCHED_PORTFOLIO]
Frames = dict[str, pl.DataFrame]


class _UnrecordedAttempt(Attempt):
    def save(self, table: str, rows: pl.DataFrame) -> None:
        """Nothing that is worked out again is stored."""


class RecordTrace:
    def __init__(self, run: Run, receipts: Receipts, id: int) -> None:
        self._run, self._receipts, self._id, self._ids = run, receipts, id, [id]
        self._outcomes = Outcomes(run, receipts)
        self._entries = self._outcomes.entries(*_KINDS).filter(pl.col(ID) == id).collect()
        self._flows: dict[Link, pl.DataFrame] = {}
        """The record, or its legs, in each flow that it is live in."""

    def lines(self) -> Iterator[str]:
        source = self._run.steps[RECORD_IDS.step_of(self._id) - 1]
        row = self._stored(source)["default"]
        self._flows[Link(source.key, "default")] = row.filter(IS_LIVE)
        outcome = OUTCOMES[self._outcomes.by_source[source][RECORD_IDS.position_of(self._id)]]
        yield f"{files_of(self._receipts)[row[FILE][0]].name}:{row[LINE][0]}: {outcome}"
        for step in self._run.steps[source.number - 1 :]:
            lines = _as_read(row) if step is source else list(self._through(step))
            if step in self._receipts:
                lines += self._verdicts(step)
            if lines:
                yield f"  {step.name}"
                yield from (f"    {line}" for line in lines)

    def _through(self, step: Step) -> Iterator[str]:
        arrived = [rows for link in step.inputs if (rows := self._flows.get(link)) is not None and rows.height]
        if not arrived or step.is_source:
            return
        if step not in self._receipts or self._receipts[step].stop:
            yield f"The run stopped here: {self._receipts[step].stop}" if step in self._receipts else "It did not run."
            return
        before, outputs = stack(arrived), self._stored(step)
        try:
            with closing(_UnrecordedAttempt(self._run, _unpruned(step), self._run.receipts_before(step))) as attempt:
                yield from self._prepared(attempt, before)
                again = self._applied(attempt, before, outputs)
        except RcfError as error:
            yield f"Its values could not be worked out again: {error}"
            again = {}
        yield from self._aggregated(step)
        outputs = again | {port: _filled(rows, again.get(port, before)) for port, rows in self._stored(step).items()}
        outputs = {port: rows.filter(~IS_SET_ASIDE) for port, rows in outputs.items()}
        for port, rows in outputs.items():
            self._flows[Link(step.key, port)] = rows.filter(IS_LIVE)
            yield from _changes(step, port, before, rows.filter(IS_LIVE | pl.col(FILTERED)))
        if not any(rows.height for rows in outputs.values()) and not self._verdicts(step):
            yield "It went no further."

    def _applied(self, attempt: Attempt, before: pl.DataFrame, stored: Frames) -> Frames:
        """Apply the step again, unless it needs its whole input, or is a look-up whose result was stored."""
        step = attempt.step
        if not isinstance(step.processor, RowProcessor) or step.processor.batching is not Batching.EACH:
            return {}
        flows = self._receipts[self._run.step(step.key)].flows
        has_gap = any(flow.live and not flow.parts for flow in flows.values())
        if step.processor.subject and not has_gap:
            return {}
        assert isinstance(attempt.processor, RowProcessor)
        frames = {}
        for port, records in apply_to(before.with_row_index(ROW), attempt.processor, StepContext(attempt)).items():
            records.honour_filtered_field()
            records.carry_deferred()
            frames[port] = pruned(records.frame, None)
        return {port: rows if port in stored else self._survivors(step, rows, stored) for port, rows in frames.items()}

    def _survivors(self, step: Step, rows: pl.DataFrame, stored: Frames) -> pl.DataFrame:
        """Without what the run left out here or sent elsewhere. The book may know today what it did not know then."""
        left_out = self._entries.filter(pl.col(STEP) == step.number, pl.col("kind").is_in(_LEFT_OUT))
        gone = pl.concat([left_out[LEG], *(other.filter(IS_LIVE)[LEG] for other in stored.values())])
        return rows.filter(~pl.col(LEG).is_in(gone.implode()))

    @staticmethod
    def _prepared(attempt: Attempt, before: pl.DataFrame) -> Iterator[str]:
        """The values that a sink would stage."""
        if not isinstance(attempt.step.processor, Sink):
            return
        assert isinstance(attempt.processor, Sink)
        records, _ = attempt.input.split(before.with_row_index(ROW))
        values = attempt.processor.prepare(records, StepContext(attempt)) if len(records) else {}
        shown = (~records.is_set_aside).arg_true()
        for leg, at in enumerate(shown, 1):
            if len(shown) > 1:
                yield f"Leg {leg}:"
            yield from _listed({name: _shown(one, at) for name, one in values.items() if not name.startswith(HIDDEN)})

    def _aggregated(self, step: Step) -> Iterator[str]:
        members = self._run.table(MEMBERS, [self._receipts[step]])
        if members is not None:
            for id in members.filter(pl.col(ID).is_in(self._ids)).collect()[AGGREGATE].unique(maintain_order=True):
                self._ids.append(id)
                yield f"Added up, in a group of {members.filter(pl.col(AGGREGATE) == id).collect().height:,} records."

    def _stored(self, step: Step) -> Frames:
        return {port: self._rows_in(flow) for port, flow in self._receipts[step].flows.items() if flow.parts}

    def _rows_in(self, flow: FlowRef) -> pl.DataFrame:
        is_own, store = pl.col(ID).is_in(self._ids), self._run.store
        parts = [part for part in flow.parts if read_part(store, part, frozenset()).select(is_own.any()).item()]
        return stack([read_part(store, part, None).filter(is_own) for part in parts or flow.parts[:1]])

    def _verdicts(self, step: Step) -> list[str]:
        own = self._entries.filter(pl.col(STEP) == step.number).select("kind", "message").unique(maintain_order=True)
        return [f"{_KINDS[kind]}{f': {message}' if message else '.'}" for kind, message in own.iter_rows()]


def _unpruned(step: Step) -> Step:
    """The step as it would be if every field were needed of its first port, and of any other that is read."""
    return replace(step, output_needs=dict.fromkeys([step.processor.ports[0], *step.read_ports]))


def _filled(stored: pl.DataFrame, fuller: pl.DataFrame) -> pl.DataFrame:
    """The stored rows, with the fields that were left out of them."""
    others = fuller.drop(columns_for(fuller.columns, {fold(name) for name in field_names(stored.columns)}))
    return stored.hstack(others[_same_legs(stored, fuller)]) if others.width and others.height else stored


def _same_legs(rows: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    legs = among[LEG].to_list()
    return pl.Series([legs.index(leg) if leg in legs else 0 for leg in rows[LEG]], dtype=pl.UInt32)


def _changes(step: Step, port: str, before: pl.DataFrame, after: pl.DataFrame) -> Iterator[str]:
    for at, was in enumerate(_same_legs(after, before)):
        old, new = _values(before[was]), _values(after[at])
        lines = _listed({name: text for name, text in new.items() if text != old.get(name)})
        if after[TYPE][at] != before[TYPE][was]:
            lines.append(f"Its record type is {after[TYPE][at]}.")
        if after[FILTERED][at]:
            lines.append("Filtered out.")
        elif port not in step.read_ports and not step.persists:
            lines.append(f'Nothing reads the output "{port}".')
        elif len(step.read_ports) > 1 or port != step.processor.ports[0]:
            lines.append(f'Left by the output "{port}".')
        if after.height > 1:
            yield f"Leg {at + 1}:"
        yield from lines or ["Passed on unchanged."]


def _as_read(row: pl.DataFrame) -> list[str]:
    values, cells = _values(row), row.row(0, named=True)
    lines = _listed(values)
    for name in values:
        if (original := cells.get(ORIGINAL + fold(name))) is not None:
            lines.append(f'{name} was mended in a replay. The file had "{original}".')
    if extra := cells.get(EXTRA):
        lines.append(f'After its last column, the row had "{extra}".')
    return lines


def _values(row: pl.DataFrame) -> dict[str, str | None]:
    fields = Fields(row)
    return {name: _shown(fields[name], 0) for name in fields.names}


def _shown(value: Value, at: int) -> str | None:
    if value.errors is not None and value.errors[at]:
        return f"(no value: {value.errors[at]})"
    if isinstance(value.data.dtype, pl.Datetime):
        return pl.select(format_instants(pl.lit(value.data))).to_series()[at]  # type: ignore[no-any-return]
    return (value.text if value.is_number else value.data.cast(pl.String))[at]  # type: ignore[no-any-return]


def _listed(values: Mapping[str, str | None]) -> list[str]:
    width = max(map(len, values), default=0)
    return [f"{name:<{width}} = {'(empty)' if text is None else text}" for name, text in values.items()]
