"""A step of the user's own."""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Any

import polars as pl

from airflow_rcf.expressions.errors import complain, first_of
from airflow_rcf.expressions.fields import stack
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.records.batch import Records
from airflow_rcf.records.dataframes import ERROR_FIELD, from_user, to_user
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import FieldName, fold

RECORD_FIELD = "_Record"
_Answer = tuple[pl.Series, dict[str, Value]]
"""The position of the record that each returned row was made from, and those rows' fields."""


class Python(RowProcessor):
    """Calls an installed function with a DataFrame, and takes the one that it returns.

    The frame is pandas, unless the first parameter is annotated as a Polars one. Its column `_Record` must come back:
    a row that does not is skipped, and one that comes back twice becomes two legs. Text in `_Error` fails a record.
    On the way to a portfolio it is called again with the failed and skipped rows too, only to learn whose they are.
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
        left_out, told = self._ask_about_left_out(records, given, names, (rows, result), ctx)
        made, traced = self._made(records, rows, result, names), self._made(records, left_out, told, names)
        rest = records.where(~_among(records, pl.concat([rows, left_out])))
        rest.filter_out(rest.live)
        self._forget(rest, [*names, *result, *told], made, ctx)
        return Records(stack([part.frame for part in (made, traced, rest) if len(part)]), records.ledger)

    def _ask_about_left_out(
        self, records: Records, given: pl.DataFrame, names: list[str], live: _Answer, ctx: StepContext
    ) -> _Answer:
        """What the function makes of the rows that are not live, so that each holds back only its own portfolio.

        The live rows go too, since a row's account may come from the row above it. If that changes theirs, no answer
        is trusted.
        """
        errors = first_of(*(records[name].errors for name in names))
        is_readable = ~records.is_unreadable if errors is None else ~records.is_unreadable & errors.is_null()
        is_left_out = is_readable & ~records.live
        accounts = {fold(name) for name in ctx.downstream.portfolio_fields}
        if accounts and is_left_out.any():
            with suppress(Exception):  # it need not cope with a row that failed
                answer = self._ask(given.filter(is_readable))
                rows, result = answer
                if _accounts(answer, accounts, records.live).equals(_accounts(live, accounts, records.live)):
                    is_told = is_left_out.gather(rows) & rows.is_unique()
                    result.pop(ERROR_FIELD, None)
                    return rows.filter(is_told), {name: Value(one.data.filter(is_told)) for name, one in result.items()}
        return self._ask(given.clear())

    def _ask(self, given: pl.DataFrame) -> _Answer:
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

    def _forget(self, rest: Records, names: list[str], made: Records, ctx: StepContext) -> None:
        """Put an error in these fields of records that the function did not return, unless a resolver filled them."""
        if not len(rest):
            return
        unknown = complain(rest.flags(True), f"{self.function} did not give this record a value.")
        for name in dict.fromkeys(names):
            if name not in ctx.upstream.resolved_fields:
                rest[name] = rest[name].failing(unknown)
        rest.drop([name for name in rest.names if len(made) and not made.find(name)])


def _accounts(answer: _Answer, folded: set[str], among: pl.Series) -> pl.DataFrame:
    rows, result = answer
    texts = {name: value.text for name, value in result.items() if fold(name) in folded}
    return pl.DataFrame({RECORD_FIELD: rows, **texts}).filter(among.gather(rows))


def _among(records: Records, rows: pl.Series) -> pl.Series:
    return records.flags(False).scatter(rows, True)
