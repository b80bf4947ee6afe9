"""Finding and loading definitions, of either kind."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.documents import Documents, member
from airflow_rcf.definition.parse import read_dataflow
from airflow_rcf.record_capture.instance import DATAFLOW, RECORD_CAPTURE
from airflow_rcf.settings.errors import DefinitionError, Diagnostic, Place
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold_key

_TELLTALE = re.compile(rb'"(tasks|processors|integrationType|controlFilename)"\s*:', re.IGNORECASE)
# A value map or a dataset's fields may have any key, such as "Tasks".
_CAPTURE_FILE = re.compile(rb'"(fileSpecs|FileReference|ColumnSpecs|\w{1,30}LoadControl)"\s*:', re.IGNORECASE)
_SURELY = re.compile(rb'"(processorType|integrationType|controlFilename)"\s*:', re.IGNORECASE)
_BYTES_SEARCHED = 1 << 16


def find_definitions(folder: Path) -> list[Path]:
    """The JSON files, at any depth, that are meant as definitions, even if they are broken."""
    files = (path for path in sorted(folder.rglob("*.json")) if path.is_file())
    shown = (path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return list(filter(_is_definition, shown))


def _is_definition(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(_BYTES_SEARCHED).replace(b"\0", b"")
    except OSError:
        return True  # so that it shows as broken
    return bool(_TELLTALE.search(start)) and not _is_capture_file(start)


def _is_capture_file(text: bytes) -> bool:
    return bool(_CAPTURE_FILE.search(text)) and not _SURELY.search(text)


def load_dataflow(path: Path, texts: dict[str, str] | None = None) -> Dataflow:
    """`texts` are the files as a run stored them."""
    documents, validation = Documents(path.parent, dict(texts or {})), Validation()
    try:
        dataflow = read_dataflow(as_dataflow(documents, path.name, validation), documents, path.name)
    except DefinitionError as error:
        raise DefinitionError([*error.diagnostics, *validation.diagnostics]) from None
    return replace(dataflow, warnings=sorted({*dataflow.warnings, *validation.diagnostics}))


def as_dataflow(documents: Documents, file: str, validation: Validation) -> Any:
    """The JSON of a dataflow definition, compiled if the file is a record capture instance."""
    raw, top = documents.read(file), Place(str(documents.folder / file), 1)
    if _is_capture_file(documents.texts[file].encode()):
        instance = f'{{"integrationType": "{RECORD_CAPTURE}", "details": {{"controlFilename": "control.json"}}}}'
        why = f"This is a control or mapping file. Use the instance that leads to it, such as {instance}."
        raise DefinitionError([Diagnostic(top, why)])
    implied = RECORD_CAPTURE if member(member(raw, "details") or raw, "controlFilename") else DATAFLOW
    kind = str(member(raw, "integrationType") or implied)
    if fold_key(kind) == fold_key(DATAFLOW):
        return raw
    if fold_key(kind) != fold_key(RECORD_CAPTURE):
        place = next(place for key, place in raw.places.items() if fold_key(key) == "integrationtype")
        why = f'"integrationType" cannot be "{kind}". Use {DATAFLOW} or {RECORD_CAPTURE}.'
        raise DefinitionError([Diagnostic(place, why)])
    from airflow_rcf.record_capture.compiling import compile_instance

    return compile_instance(raw, documents, validation)
