"""Definitions as DAG files of their own, through Airflow's experimental importers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from airflow.sdk.importers import (
    AbstractDagImporter,
    DagDefinition,
    DagImportError,
    DagImportResult,
    DagImportWarning,
    DagSourceCode,
    FilesystemDagDefinition,
    find_file_dag_definitions,
    get_file_suffix,
)

from airflow_rcf.dag.building import build_dags
from airflow_rcf.dag.dag_ids import list_definitions
from airflow_rcf.dag.factory import load_listed
from airflow_rcf.dag.pages import without_secrets
from airflow_rcf.runtime.load import find_definitions
from airflow_rcf.settings.errors import DefinitionError


class DataflowImporter(AbstractDagImporter[FilesystemDagDefinition]):
    """Its keyword arguments go to every `DAG`."""

    supported_extensions = [".json"]

    def __init__(self, **dag_arguments: Any) -> None:
        self._dag_arguments = dag_arguments

    def can_handle(self, definition: DagDefinition | str | Path) -> bool:
        return get_file_suffix(definition) in self.supported_extensions

    def list_dag_definitions(self, bundle: Any, *, safe_mode: bool = True) -> Iterator[FilesystemDagDefinition]:
        return map(FilesystemDagDefinition, self._paths(Path(bundle.path)))

    def import_definition(self, definition: FilesystemDagDefinition, bundle: Any) -> DagImportResult:
        path, source = definition.path, repr(definition)
        root = Path(bundle.path) if Path(bundle.path).is_dir() else path.parent
        file = next(one for one in list_definitions(root, sorted({path, *self._paths(root)})) if one.path == path)
        try:
            dataflow = load_listed(file)
        except DefinitionError as error:
            return DagImportResult(definition, errors=[DagImportError(source, str(error))])
        dags = build_dags(dataflow, root, self._dag_arguments)
        for dag in dags:
            dag.fileloc = str(path)
        warnings = [DagImportWarning(source, str(warning), "rcf:definition") for warning in dataflow.warnings]
        return DagImportResult(definition, dags, warnings=warnings)

    def get_source_code(self, definition: DagDefinition, dag_id: str | None = None) -> DagSourceCode:
        return DagSourceCode(without_secrets(definition.read_text()), "json")

    def _paths(self, root: Path) -> Iterator[Path]:
        """Those that no `.airflowignore` hides. Airflow may narrow the root to one file."""
        meant = set(find_definitions(root if root.is_dir() else root.parent))
        return (one.path for one in find_file_dag_definitions(root, self.supported_extensions) if one.path in meant)
