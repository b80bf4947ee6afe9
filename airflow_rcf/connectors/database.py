"""What all databases share: a query, its bound parameters, and the limits on it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from itertools import chain
from typing import Annotated, Any, ClassVar, Literal

import polars as pl
from pydantic import BeforeValidator

from airflow_rcf.connectors.contract import Connector, Payload, ReadRequest
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.input_values import Derived, input_texts
from airflow_rcf.connectors.sql import Parameter, Statement
from airflow_rcf.expressions.fields import HIDDEN
from airflow_rcf.formats.contract import LINE
from airflow_rcf.settings.errors import Stop, suggest
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold_key
from airflow_rcf.settings.registry import Registry
from airflow_rcf.settings.tokens import has_date_token

Runner = Callable[[Statement], Iterable[pl.DataFrame]]
"""Runs a statement within `queryTimeout`. Gives at least one frame, of exact text."""

_DATES = ("runDate", "cobDate", "fileDate")


class DynamicParameter(Derived):
    label = "A dynamic parameter"

    distinct: bool = setting("Leave out repeated and empty values.", True, published=True)
    batch_size: int | None = setting(
        "The most different values to send in one query. Used only when there is one dynamic parameter.",
        None,
        published=True,
        ge=1,
    )


def _as_map(given: Any) -> Any:
    """LUSID's editor shows pairs, so a list of `{key, value}` is taken too."""
    if not isinstance(given, list) or not all(isinstance(pair, dict) for pair in given):
        return given
    pairs = [{fold_key(key): value for key, value in pair.items()} for pair in given]
    return {pair.get("key") or pair.get("paramname") or pair.get("name"): pair.get("value") for pair in pairs}


class Database(Connector):
    has_own_at_names: ClassVar[bool] = True
    """Whether the dialect gives `@name` a meaning, so that one that is no parameter is not a mistake."""
    has_backslashes: ClassVar[bool] = False
    """Whether a backslash escapes a quote in the dialect's strings."""

    query: str = setting(
        "The SQL. `@name` is a bound parameter; `@runDate` (or `@cobDate`) and `@fileDate` are always there.",
        also=("sqlQuery", "sql"),
        published=True,
        tokens="none",
    )
    query_name: str | None = setting("What messages call the query, and the file name of its records.", None)
    query_timeout: int = setting("Seconds to allow each query.", 600, also=("timeout", "queryTimeoutSeconds"), ge=1)
    static_parameters: Annotated[
        dict[str, bool | int | Decimal | str | list[str | None] | None], BeforeValidator(_as_map)
    ] = setting("Values by parameter name.", {}, tokens="secrets")
    dynamic_parameters: list[DynamicParameter] = setting(
        "Parameters that each hold the list of a field's values in the input flow.", [], published=True
    )
    max_rows: int = setting("More rows than this is an error. -1 is no limit.", -1, ge=-1)
    on_empty_input: Literal["Skip", "Error"] = setting("What to do when a dynamic parameter has no value.", "Skip")

    @abstractmethod
    def connect(self, environment: Environment) -> AbstractContextManager[Runner]: ...

    @property
    def subject(self) -> str:
        return f'The query "{self.query_name}"' if self.query_name else "The query"

    def check(self, validation: Validation) -> None:
        given = [name.lstrip("@") for name in self.static_parameters] + [each.name for each in self.dynamic_parameters]
        known = [name.lower() for name in given]
        used = {name.lower(): name for name in self._statement({}).names()}
        for name in given:
            if known.count(name.lower()) > 1:
                validation.error(self.place(), f'The parameter "{name}" is given twice.')
            elif name.lower() not in used:
                validation.warn(self.place("query"), f"The query does not use the parameter @{name}.")
        if self.has_own_at_names:
            return
        for name in used.keys() - {*known, *map(str.lower, _DATES)}:
            hint = suggest(name, [*given, *_DATES])
            validation.error(self.place("query"), f"The query uses @{used[name]}, which is not a parameter.{hint}")

    def path_fault(self, path: str | None) -> str | None:
        return None

    def reads_by_date(self, path: str) -> bool:
        """Whether the query uses a parameter that holds one of the run's dates."""
        is_dated = dict.fromkeys(map(str.lower, _DATES), True)
        for name, value in _as_map(self.as_written("static_parameters") or {}).items():
            is_dated[name.lstrip("@").lower()] = has_date_token(value)
        return any(is_dated.get(name.lower(), False) for name in self._statement({}).names())

    def probe(self, environment: Environment) -> None:
        with self.connect(environment):
            pass

    def payloads(self, request: ReadRequest) -> Iterator[Payload]:
        dates = request.dates
        fixed: dict[str, Parameter] = {
            "rundate": dates.run_date,
            "cobdate": dates.run_date,
            "filedate": dates.file_date,
        }
        fixed |= {name.lstrip("@").lower(): value for name, value in self.static_parameters.items()}
        if batches := self._batches(request):
            with self.connect(request.environment) as run:
                frames = chain.from_iterable(run(self._statement(fixed | batch)) for batch in batches)
                yield Payload(self.query_name or f"{self.title()} query", rows=self._numbered(frames))

    def _statement(self, parameters: dict[str, Parameter]) -> Statement:
        return Statement(self.query, parameters, self.has_backslashes)

    def _batches(self, request: ReadRequest) -> list[dict[str, Parameter]]:
        """The dynamic parameters of each query. No value is in two batches, or its rows would come twice."""
        if not self.dynamic_parameters:
            return [{}]
        texts = input_texts(request, [each.source_field for each in self.dynamic_parameters], self.subject)
        lists = {}
        for each in self.dynamic_parameters:
            values = texts[each.source_field]
            if values.null_count() == len(values):
                message = f'{self.subject} was not run: no record has a value in "{each.source_field}".'
                if self.on_empty_input == "Error":
                    raise Stop(message)
                request.note(message)
                return []
            lists[each.name.lower()] = values.drop_nulls().unique(maintain_order=True) if each.distinct else values
        first, *others = self.dynamic_parameters
        if others or not first.batch_size:
            return [{name: values.to_list() for name, values in lists.items()}]
        [(name, values)] = lists.items()
        table = values.to_frame("value").with_row_index()
        batch = (pl.col("index").min().over("value").rank("dense") - 1) // first.batch_size
        return [{name: part} for part in table.group_by(batch, maintain_order=True).agg("value")["value"].to_list()]

    def _numbered(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        count = 0
        for frame in frames:
            if 0 <= self.max_rows < count + frame.height:
                raise Stop(f'{self.subject} gives more than {self.max_rows} rows. Narrow it, or raise "maxRows".')
            yield frame.with_columns(pl.col(pl.String).replace("", None)).with_row_index(LINE, count + 1)
            count += frame.height

    def check_columns(self, names: Sequence[str]) -> None:
        for name in names:
            if names.count(name) > 1 or name.startswith(HIDDEN):
                raise Stop(f'{self.subject} cannot give the column "{name}" that name. Give each its own, with AS.')


DATABASES: Registry[Database] = Registry("database type", "airflow_rcf.connectors", Database)
