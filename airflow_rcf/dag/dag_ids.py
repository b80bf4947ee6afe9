"""Which DAG id each definition has, found without checking any, so that a task need build only its own."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from airflow_rcf.definition.documents import Documents, member
from airflow_rcf.definition.parse import dataflow_id
from airflow_rcf.runtime.load import find_definitions
from airflow_rcf.settings.errors import DefinitionError
from airflow_rcf.settings.names import slug


@dataclass
class DefinitionFile:
    path: Path
    dag_id: str
    instance_id: str = ""
    rivals: list[Path] = field(default_factory=list)
    """The other definitions whose names give the same id."""


def list_definitions(root: Path, paths: Iterable[Path] | None = None) -> list[DefinitionFile]:
    """Each definition with its DAG id. One that is not JSON, or whose id an earlier one has, goes by its path."""
    files, claims = [], defaultdict(list)
    if paths is None:
        paths = find_definitions(root)
    for path in paths:
        file = DefinitionFile(path, f"broken_{slug(str(path.relative_to(root).with_suffix('')))}")
        files.append(file)
        raw = _glance(path)
        if isinstance(raw, dict):
            file.instance_id = str(member(raw, "id") or member(raw, "instanceId") or "")
            claims[dataflow_id(raw, path.name)].append(file)
    for dag_id, claimants in claims.items():
        claimants[0].dag_id = dag_id
        for file in claimants:
            file.rivals = [other.path for other in claimants if other is not file]
    return files


def _glance(path: Path) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        try:  # the slower reader also takes a BOM and no-break spaces
            return Documents(path.parent).read(path.name)
        except (DefinitionError, ValueError):
            return None
