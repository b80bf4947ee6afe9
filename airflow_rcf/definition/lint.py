"""Wiring that could run, and is probably not what was meant."""

from airflow_rcf.flows.step import Link, Step
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.secrets import MASK

_LEFTOVERS = {("InstrumentResolver", "unresolved"), ("DQCheck", "failed")}


def lint(steps: list[Step], validation: Validation) -> None:
    _follow_records(steps, validation)
    _refuse_overwritten_exports(steps, validation)


def _refuse_overwritten_exports(steps: list[Step], validation: Validation) -> None:
    writers: dict[tuple[str, str], Step] = {}
    for step in (step for step in steps if step.processor.subject == "files"):
        destination = getattr(step.processor, "destination", None)
        if destination is None or step.processor.title() != "SinkFile":
            writers.clear()  # it may take an export away
        elif MASK not in (path := destination.system.locate(destination.path)):
            first = writers.setdefault((destination.system.describe(), path), step)
            if first is not step:
                validation.error(
                    step.place, f"{step.name} would write over the file of {first.name}. Merge their flows."
                )


def _follow_records(steps: list[Step], validation: Validation) -> None:
    partial: set[Link] = set()
    holdings: list[Step] = []
    for step in steps:
        processor = step.processor
        has_leftovers_only = bool(step.inputs) and partial.issuperset(step.inputs) and not processor.is_source
        partial |= {
            Link(step.key, port)
            for port in processor.ports
            if has_leftovers_only or (processor.title(), port) in _LEFTOVERS
        }
        if not processor.is_sink and not step.output_needs and processor.needs_records:
            validation.warn(step.place, f"Nothing reads the output of {step.name}, so its records are skipped.")
        if processor.title() != "UpsertHoldings":
            continue
        if has_leftovers_only and getattr(processor, "mode", None) == "Set":
            why = "gets only unresolved or failed records, and Set would zero all the others. Merge the flows first."
            validation.error(step.place, f"{step.name} {why}")
        if holdings:
            why = "A run writes a portfolio's holdings for one instant once, so Merge flows that share a portfolio."
            validation.warn(step.place, f"{holdings[0].name} and {step.name} both write holdings. {why}")
        holdings.append(step)
