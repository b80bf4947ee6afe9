"""Wiring that could run, and is probably not what was meant."""

from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.errors import quoted
from airflow_rcf.settings.model import Validation

_FIELD_HOOKS = ("reads", "writes", "may_write", "renames")
"""A plug-in that declared its fields in these would be given them empty, and could let a bad record through."""


def lint(steps: list[Step], validation: Validation) -> None:
    for at, step in enumerate(steps):
        processor = step.processor
        if hooks := [name for name in _FIELD_HOOKS if callable(getattr(processor, name, None))]:
            why = "which the engine does not call. Declare its fields in field_use."
            validation.error(step.place, f"{processor.title()} defines {quoted(hooks)}, {why}")
        if isinstance(processor, Sink):
            earlier = [other for other in steps[:at] if other.processor.subject == processor.subject]
            processor.lint(step, earlier, validation)
        elif not step.is_sink and not step.output_needs and processor.takes != "any":
            validation.warn(step.place, f"Nothing reads the output of {step.name}, so its records are skipped.")
