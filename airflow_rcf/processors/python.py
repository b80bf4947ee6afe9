"""A step of the user's own."""

import pkgutil
from collections.abc import Callable
from inspect import signature
from typing import Any

import polars as pl

from airflow_rcf.expressions.errors import complain
from airflow_rcf.expressions.fields import stack
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILTERED
from airflow_rcf.records.dataframes import ERROR_FIELD, from_user, to_user
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import FieldName

RECORD_FIELD = "_Record"
_FEWEST_IN_A_BATCH = 1_000
"""A smaller batch may happen to have none of the values that the function changes."""


class Python(RowProcessor):
    """Calls an installed function with a DataFrame, and takes the one that it returns.

    The frame is pandas, unless the first parameter is annotated as a Polars one. Its column `_Record` must come back:
    a row that does not is skipped, and one that comes back twice becomes two legs. Text in `_Error` fails a record.
    It is given no record that has failed. To tell whose one is, leave its account out of `fields`, or unchanged.
    """

    function: str = setting("`package.module:name`.", tokens="none", pattern=r"^[\w.]+:[\w.]+$")
    parameters: dict[str, Any] = setting("Keyword arguments for it. A fraction arrives as a `Decimal`.", {})
    fields: list[FieldName] = setting("Give it only these. A record fails if any field given holds an error.", [])
    per_batch: bool = setting("Call it for each batch, maybe in several threads, rather than once for all.", False)

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self.fields, reads_all=not self.fields, writes_unknown=True)

    @property
    def batching(self) -> Batching:
        return Batching.EACH if self.per_batch else Batching.WHOLE

    def apply(self, records: Records, ctx: StepContext) -> Records:
        names = [str(name) for name in self.fields] or records.names
        for name in names:
            records.fail(records[name].errors)
        given = records.frame.select(pl.int_range(pl.len()).alias(RECORD_FIELD))
        given = given.with_columns(records[name].data.alias(name) for name in names)
        rows, result = self._ask(given.filter(records.live))
        made = self._made(records, rows, result, names)
        rest = records.where(records.flags(True).scatter(rows, False))
        if len(rest):
            rest.filter_out(rest.live)
            self._forget(rest, [*names, *result], self._unchanged(given, rows, result))
            rest.drop([name for name in rest.names if len(made) and not made.find(name)])
        return Records(stack([part.frame for part in (made, rest) if len(part)]), records.ledger)

    def _ask(self, given: pl.DataFrame) -> tuple[pl.Series, dict[str, Value]]:
        """The position of the record that each returned row was made from, and those rows' fields."""
        result = self._call(given) if given.height else {RECORD_FIELD: Value(pl.Series(dtype=pl.String))}
        rows = result.pop(RECORD_FIELD).text.cast(pl.Int64, strict=False) if RECORD_FIELD in result else None
        if rows is None or rows.has_nulls() or not rows.is_in(given[RECORD_FIELD].implode()).all():
            raise Stop(
                f"Each row that {self.function} returns needs the {RECORD_FIELD} of the row that it was made from."
            )
        return rows, result

    def _call(self, given: pl.DataFrame) -> dict[str, Value]:
        try:
            function: Callable[..., object] = pkgutil.resolve_name(self.function)
        except (ImportError, AttributeError) as error:
            raise Stop(f"The function {self.function} cannot be imported: {error}.") from None
        try:
            first, *_ = signature(function).bind(given, **self.parameters).signature.parameters.values()
        except TypeError as error:
            raise Stop(f"{self.function} cannot be called with a DataFrame and these parameters: {error}.") from None
        is_polars = first.annotation in (pl.DataFrame, "pl.DataFrame", "polars.DataFrame")
        try:
            return from_user(function(to_user(given, is_polars), **self.parameters), self.function)
        except SystemExit:
            raise Stop(f"{self.function} tried to end the process, and returned nothing.") from None

    @staticmethod
    def _made(records: Records, rows: pl.Series, result: dict[str, Value], given: list[str]) -> Records:
        made = Records(records.frame[rows], records.ledger)
        if rows.is_duplicated().any():
            made.number_legs(rows)
        errors = result.pop(ERROR_FIELD, None)
        made.drop(name for name in given if name not in result)
        for name, value in result.items():
            if not (made.find(name) and made[name].data.equals(value.data, check_dtypes=True)):
                made[name] = value
        made.fail(errors.trimmed.replace("false", None) if errors else None)
        return made

    def _unchanged(self, given: pl.DataFrame, rows: pl.Series, result: dict[str, Value]) -> set[str]:
        """The fields that the function is seen to leave alone."""
        if len(rows) < (_FEWEST_IN_A_BATCH if self.per_batch else 1):
            return set()
        return {name for name in result if name in given and Value(given[name][rows]).text.equals(result[name].text)}

    def _forget(self, rest: Records, names: list[str], unchanged: set[str]) -> None:
        """Put an error in these fields of the records that were not returned. A filtered one keeps those that it has.

        A rejected record holds back the portfolio that it names, so it may name only one that is known to be right.
        """
        for name in dict.fromkeys(names):
            if name not in unchanged:
                is_unknown = ~rest.frame[FILTERED] if rest.find(name) else rest.flags(True)
                why = complain(is_unknown, f"{self.function} did not give this record a value.")
                rest[name] = rest[name].failing(why)
