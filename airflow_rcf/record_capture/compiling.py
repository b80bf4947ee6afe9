"""Turns a record capture instance, with its control and mapping files, into an ordinary definition."""

import posixpath
from typing import Any

from airflow_rcf.definition.documents import Documents
from airflow_rcf.definition.entries import RunSettings
from airflow_rcf.definition.parse import read_instance
from airflow_rcf.record_capture.control import FileControlSpec, read_specs
from airflow_rcf.record_capture.fetching import Fetch
from airflow_rcf.record_capture.holdings import Lots, pooled
from airflow_rcf.record_capture.imports import Imports
from airflow_rcf.record_capture.instance import DATAFLOW, CaptureDetails
from airflow_rcf.record_capture.mapping import Mapping
from airflow_rcf.record_capture.task import Load, Task
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import DefinitionError, Place
from airflow_rcf.settings.keys import keys_of
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold_key


def compile_instance(raw: Placed, documents: Documents, validation: Validation) -> Placed:
    """The equivalent dataflow definition. Raises a `DefinitionError` with everything that is wrong."""
    _, raw_details = read_instance(raw, validation, raw.place)
    details = CaptureDetails.load(raw_details, validation, raw.place)
    feed = _Feed(details, documents, validation) if details else None
    tasks = feed.tasks() if feed else []
    validation.finish()
    assert details
    assert feed
    own = keys_of(CaptureDetails).keys() - keys_of(RunSettings).keys() | {"rowlimit", "ignoreportfoliocodes"}
    inner = {key: value for key, value in raw_details.items() if fold_key(key) not in own}
    inner |= {"rowLimit": details.rows_wanted} if details.rows_wanted else {}
    inner |= {"ignorePortfolioCodes": feed.ignored_codes} if feed.ignored_codes else {}
    replaced = ("details", "integrationtype", *keys_of(CaptureDetails))
    outer = {key: value for key, value in raw.items() if fold_key(key) not in replaced}
    compiled = Placed({**inner, "tasks": [task.json for task in tasks]}, raw_details.place, raw_details.places)
    return Placed({"integrationType": DATAFLOW, **outer, "details": compiled}, raw.place, raw.places)


class _Feed:
    def __init__(self, details: CaptureDetails, documents: Documents, validation: Validation) -> None:
        self._details, self._documents, self._validation = details, documents, validation
        self._control = details.control_filename.lstrip("/")
        raw = self._read(self._control, details.place("control_filename"))
        self._specs = [] if raw is None else read_specs(raw, validation, self._top(self._control))

    @property
    def ignored_codes(self) -> list[str]:
        of_specs = (code for spec in self._specs for code in spec.ignore_portfolio_codes)
        return list(dict.fromkeys([*self._details.ignore_portfolio_codes, *of_specs]))

    def tasks(self) -> list[Task]:
        specs = self._specs
        is_pooled = sum("Holdings" in spec.import_types for spec in specs) > 1
        tasks = [Task(spec.file_reference, spec, spec.max_ingestion_failures) for spec in specs]
        all_lots = [
            lots for spec, task in zip(specs, tasks, strict=True) if (lots := self._fill(task, spec, is_pooled))
        ]
        if specs and not any(task.processors or spec.import_types for spec, task in zip(specs, tasks, strict=True)):
            self._validation.error(specs[0].place(), "No file spec has anything to fetch or import.")
        return [task for task in tasks if task.processors] + pooled(all_lots, self._validation)

    def _fill(self, task: Task, spec: FileControlSpec, is_pooled: bool) -> Lots | None:
        fetch = Fetch(spec, self._details, self._validation)
        if not spec.import_types and fetch.makes_copy:
            fetch.copy(task)
        elif not spec.import_types:
            self._validation.warn(spec.place(), f'"{task.name}" does nothing: it is in Drive, and has no ImportTypes.')
        elif mapping := self._mapping(spec):
            imports, flow = Imports(Load(spec, mapping, task), self._validation), fetch.read(task, mapping)
            return imports.compile(flow, is_pooled) if imports.is_sound() else None
        return None

    def _mapping(self, spec: FileControlSpec) -> Mapping | None:
        if not spec.mapping_file:
            return None
        name = posixpath.join(posixpath.dirname(self._control), spec.mapping_file.lstrip("/"))
        raw = self._read(name, spec.place("mapping_file"))
        return None if raw is None else Mapping.read(raw, self._validation, self._top(name))

    def _read(self, name: str, asked_at: Place) -> Any:
        """None if it cannot be read, so that the faults of the other files are found too."""
        try:
            raw = self._documents.read(name, asked_at)
            if raw is None:
                self._validation.error(self._top(name), "This file holds nothing.")
        except DefinitionError as error:
            self._validation.diagnostics += error.diagnostics
            return None
        return raw

    def _top(self, name: str) -> Place:
        return Place(str(self._documents.folder / name), 1)
