"""Carries what steps tell each other along the flows: an `Upstream` down them, and a `Downstream` up."""

from collections.abc import Sequence
from dataclasses import replace

from airflow_rcf.flows.source import Source
from airflow_rcf.flows.step import Link, Step
from airflow_rcf.flows.upstream import Port, SourceStep, Upstream
from airflow_rcf.settings.model import Validation


def pass_down(steps: Sequence[Step], validation: Validation) -> None:
    """Tell each step about those before it, and complete its settings from that."""
    told: dict[Link, Upstream] = {}
    for step in steps:
        step.upstream = Upstream.merged([told[link] for link in step.inputs])
        step.processor = step.processor.bind(step.upstream, validation)
        step.field_use = step.processor.field_use()
        sources = _sources_after(step)
        for port in step.processor.ports:
            upstream = step.processor.tell_downstream(step.upstream, Port(step.number, port))
            told[Link(step.key, port)] = replace(upstream, sources=sources)


def _sources_after(step: Step) -> tuple[SourceStep, ...]:
    """The sources of the step's output. The rules rely on knowing them, so no processor has a say."""
    if isinstance(step.processor, Source):
        return (SourceStep(step.number, step.name, step.processor.reads_by_date()),)
    return step.upstream.sources


def pass_up(steps: Sequence[Step]) -> None:
    """Tell each step what those after it will make of its records. A source's input is only its parameters."""
    by_key = {step.key: step for step in steps}
    for step in reversed(steps):
        if step.is_source:
            continue
        told = step.downstream.before(step.field_use) | step.processor.tell_upstream()
        for link in step.inputs:
            by_key[link.step].downstream |= told
