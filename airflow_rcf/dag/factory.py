"""A DAG for each definition in a folder."""

import logging
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, get_parsing_context

from airflow_rcf.dag.broken import broken_dag
from airflow_rcf.dag.building import WATCHER, build_dags
from airflow_rcf.dag.dag_ids import DefinitionFile, list_definitions
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import DefinitionError, Diagnostic, Place, quoted
from airflow_rcf.settings.gc_pause import no_collection

log = logging.getLogger(__name__)


def load_dataflows(folder: str | Path, namespace: MutableMapping[str, Any], **dag_arguments: Any) -> None:
    """Put a DAG for each definition under `folder` into `namespace`, which is the DAG file's `globals()`.

    A relative folder starts at the DAG file's. `dag_arguments` go to every `DAG`.
    """
    root = (Path(namespace.get("__file__", "")).parent / folder).absolute()
    if not root.is_dir():
        raise NotADirectoryError(f"There is no folder of definitions at {root}.")
    wanted = get_parsing_context().dag_id
    with no_collection():
        for file in list_definitions(root):
            if wanted in (None, file.dag_id, file.dag_id + WATCHER):
                namespace.update({f"dag {dag.dag_id}": dag for dag in _dags(file, root, dag_arguments)})


def load_listed(file: DefinitionFile) -> Dataflow:
    """Of two definitions with one id neither loads, since nothing says which is the stray copy."""
    dataflow = load_dataflow(file.path)
    if file.rivals:
        why = f'The DAG id "{dataflow.id}" is also that of {quoted(file.rivals)}. Neither runs until one is renamed.'
        raise DefinitionError([Diagnostic(dataflow.instance.place("name"), why)])
    return dataflow


def _dags(file: DefinitionFile, root: Path, dag_arguments: dict[str, Any]) -> list[DAG]:
    try:
        return build_dags(load_listed(file), root, dag_arguments)
    except DefinitionError as error:
        faults = str(error)
    except Exception as error:  # one that escaped would hide every DAG of the file
        log.exception("%s could not be made into a DAG.", file.path)
        faults = str(Diagnostic(Place(str(file.path), 1), f"{type(error).__name__}: {error}"))
    return [broken_dag(file, faults)]
