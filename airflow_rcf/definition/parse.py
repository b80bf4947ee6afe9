"""Reads a definition, in either published dialect."""

from pathlib import PurePath
from typing import Any

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.documents import Documents, member
from airflow_rcf.definition.entries import Details, Instance
from airflow_rcf.definition.fields import trace_fields
from airflow_rcf.definition.lint import lint
from airflow_rcf.definition.ordering import put_in_order, set_waits
from airflow_rcf.definition.propagation import pass_down, pass_up
from airflow_rcf.definition.wiring import Wiring
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import DefinitionError, Diagnostic, Place
from airflow_rcf.settings.keys import keys_of
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold_key, slug


def dataflow_id(raw: Any, file: str) -> str:
    return slug(str(member(raw, "name") or PurePath(file).stem))


def read_dataflow(raw: Any, documents: Documents, file: str) -> Dataflow:
    """Raises a `DefinitionError` with everything that is wrong."""
    validation = Validation()
    instance, raw_details = read_instance(raw, validation, Place(str(documents.folder / file), 1))
    details = Details.load(raw_details, validation, raw.place)
    steps = read_steps(member(raw_details, "tasks"), validation, raw.place)
    assert instance
    assert details
    return Dataflow(
        dataflow_id(raw, file), instance, details, steps, documents, file, sorted(set(validation.diagnostics))
    )


def read_instance(raw: Any, validation: Validation, place: Place) -> tuple[Instance | None, Any]:
    """The instance and its `details`. A file that holds only details may have an instance's keys beside them."""
    if not isinstance(raw, Placed):
        raise DefinitionError([Diagnostic(place, "A definition is one JSON object. Put each in a file of its own.")])
    if member(raw, "details") is not None:
        return Instance.load(raw, validation), member(raw, "details")
    outer = {key: value for key, value in raw.items() if fold_key(key) in keys_of(Instance)}
    inner = {key: value for key, value in raw.items() if key not in outer}
    return Instance.load(Placed(outer, raw.place, raw.places), validation), Placed(inner, raw.place, raw.places)


def read_steps(tasks: Any, validation: Validation, place: Place) -> list[Step]:
    """The steps of these tasks, wired, ordered and checked. Raises with every error that `validation` has."""
    wiring = Wiring(validation)
    tasks = tasks if isinstance(tasks, list) else [tasks] if tasks else []
    steps = [step for task in tasks for step in put_in_order(wiring.add_task(task, place), validation)]
    validation.finish()
    set_waits(steps)
    pass_down(steps, validation)
    pass_up(steps)
    trace_fields(steps, validation)
    lint(steps, validation)
    validation.finish()
    return steps
