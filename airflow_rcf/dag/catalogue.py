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
class CatalogueEntry:
    path: Path
    dag_id: str
    instance_id: str = ""
    rivals: list[Path] = field(default_factory=list)
    """The other definitions whose names give the same id."""


def catalogue(root: Path, paths: Iterable[Path] | None = None) -> list[CatalogueEntry]:
    """A file that is not JSON, or whose id an earlier one has, goes by its path."""
    entries, claims = [], defaultdict(list)
    for path in find_definitions(root) if paths is None else paths:
        entry = CatalogueEntry(path, f"broken_{slug(str(path.relative_to(root).with_suffix('')))}")
        entries.append(entry)
        raw = _glance(path)
        if isinstance(raw, dict):
            entry.instance_id = str(member(raw, "id") or member(raw, "instanceId") or "")
            claims[dataflow_id(raw, path.name)].append(entry)
    for dag_id, claimants in claims.items():
        claimants[0].dag_id = dag_id
        for entry in claimants:
            entry.rivals = [other.path for other in claimants if other is not entry]
    return entries


def _glance(path: Path) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        try:  # the slower reader also takes a BOM and no-break spaces
            return Documents(path.parent).read(path.name)
        except (DefinitionError, ValueError):
            return None
