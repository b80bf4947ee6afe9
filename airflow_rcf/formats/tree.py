"""What JSON and XML share: records found by their path, with values from the levels above them."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from airflow_rcf.expressions.fields import find_field
from airflow_rcf.formats.contract import Parser, ParseRequest
from airflow_rcf.formats.nested import Nesting
from airflow_rcf.settings.errors import Stop, nearest, quoted
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import fold

Ancestors = tuple[tuple[str, Any], ...]
"""The name and content of each level above a record, from the top."""


class TreeParser(Nesting, Parser):
    has_columns = False

    selected_by = ("record_path",)

    record_path: str | None = setting(
        "Where the records are, such as `Stmt/Ntry`. It is matched against the end of the path.", None, published=True
    )
    ancestor_fields: list[str] = setting(
        "Values from above the record to attach to it. Each is a dotted name that starts at one of the record's "
        "ancestors (`Stmt.Acct.Id.IBAN`) or at a field of one (`asOfDate`): the top's, else the nearest.",
        [],
    )

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(fold(step).rpartition(":")[2] for step in (self.record_path or "").split("/") if step.strip())

    def inherited(self, lineages: Sequence[Ancestors], owners: Sequence[int], request: ParseRequest) -> pl.DataFrame:
        """The `ancestorFields` of records whose ancestors are `lineages[owner]`."""
        columns = {}
        for name in self.ancestor_fields:
            found = self.flatten([{"v": _look_up(name, ancestors)} for ancestors in lineages], request.name)
            columns[name] = found.get_column("v", default=pl.Series([None] * len(lineages), dtype=pl.String))
        return pl.DataFrame(columns)[list(owners)]

    def attach(self, records: pl.DataFrame, inherited: pl.DataFrame, request: ParseRequest) -> pl.DataFrame:
        if clashes := [name for name in inherited.columns if find_field(name, records.columns)]:
            raise Stop(f"{request.name}: ancestorFields names {quoted(clashes)}, which the records have themselves.")
        return records.with_columns(inherited)

    def quiet_day(self, request: ParseRequest) -> str:
        return f'{request.name} has nothing at the recordPath "{self.record_path}".'

    def no_records(self, paths: Sequence[str], request: ParseRequest) -> Stop:
        likely = nearest(self.record_path or "", paths, most=5, cutoff=0)
        return Stop(f"{self.quiet_day(request)} It has {quoted(likely)}.")


def _look_up(name: str, ancestors: Ancestors) -> Any:
    """A name that passes through the record's own ancestors means those, and not their siblings."""
    steps, keys = [fold(step) for step in name.split(".")], [fold(key) for key, _ in ancestors]
    if not ancestors:
        return None
    at = 0
    if steps[1:] and steps[0] in keys:
        at, steps = len(keys) - 1 - keys[::-1].index(steps[0]), steps[1:]
    else:
        at = next((at for at in (0, *range(len(keys) - 1, 0, -1)) if _has(ancestors[at][1], steps[0])), 0)
    while steps[1:] and keys[at + 1 : at + 2] == steps[:1]:
        at, steps = at + 1, steps[1:]
    return _descend(ancestors[at][1], steps)


def _has(content: Any, key: str) -> bool:
    return isinstance(content, dict) and key in map(fold, content)


def _descend(content: Any, steps: list[str]) -> Any:
    if isinstance(content, list):
        return [_descend(member, steps) for member in content]
    if not steps:
        return content
    if not isinstance(content, dict):
        return None
    return next((_descend(value, steps[1:]) for key, value in content.items() if fold(key) == steps[0]), None)
