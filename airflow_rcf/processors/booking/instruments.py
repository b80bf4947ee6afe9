"""Looking instruments up, once for each distinct identifier."""

from collections.abc import Sequence
from threading import Lock

import polars as pl

from airflow_rcf.books.limits import CURRENCY, CURRENCY_PREFIX, UNKNOWN_INSTRUMENT, currency_luids
from airflow_rcf.books.model import IDENTIFIER
from airflow_rcf.flows.context import StepContext
from airflow_rcf.plans.instruments import PLANNED

SEVERAL = "several"
_FACTS = ("luid", "name", "type", "currency")


class InstrumentIndex:
    def __init__(self, ctx: StepContext, scopes: Sequence[str], type: str, property_keys: Sequence[str] = ()) -> None:
        self._ctx, self._scopes, self._type, self._keys = ctx, scopes, type, list(dict.fromkeys(property_keys))
        self._known = pl.DataFrame(schema=dict.fromkeys(("value", *_FACTS, *self._keys, SEVERAL), pl.String))
        self._lock = Lock()

    def find(self, values: pl.Series) -> pl.DataFrame:
        """For each value: the one instrument that it matches, or in `SEVERAL` the names of those that it could be."""
        sought = values.to_frame("value")
        found = self._recall(sought)
        unmatched = sought.filter(found["luid"].is_null()).drop_nulls()
        if unmatched.is_empty():
            return found
        with self._lock:
            new = unmatched.unique().join(self._known, on="value", how="anti")
            if new.height:
                self._known = pl.concat([self._known, self._look_up(new)], how="diagonal")
        return self._recall(sought)

    def _recall(self, sought: pl.DataFrame) -> pl.DataFrame:
        return sought.join(self._known, on="value", how="left", maintain_order="left")

    def _look_up(self, new: pl.DataFrame) -> pl.DataFrame:
        code = pl.col("luid").str.strip_prefix(CURRENCY_PREFIX)
        cash = new.with_columns(luid=currency_luids(self._type, new["value"])).drop_nulls()
        found = [cash.with_columns(name=code, type=pl.lit("Cash"), currency=code)]
        for scope in self._scopes:
            new = new.join(found[-1], on="value", how="anti")
            if new.is_empty() or self._type == CURRENCY:
                break
            matches = self._matches(scope, new["value"].sort())
            matches = matches.filter(pl.col("luid") != UNKNOWN_INSTRUMENT).unique(["value", "luid"]).sort("luid")
            is_shared = pl.col("value").is_duplicated()
            names = pl.format("{} ({})", "luid", pl.col("name").fill_null("")).head(5).str.join(", ").alias(SEVERAL)
            several = matches.filter(is_shared).group_by("value").agg(names)
            found.append(
                pl.concat([matches.filter(~is_shared).select("value", *_FACTS, *self._keys), several], how="diagonal")
            )
        return pl.concat([*found, new.join(found[-1], on="value", how="anti")], how="diagonal")

    def _matches(self, scope: str, values: pl.Series) -> pl.DataFrame:
        """A dry run also finds the instruments that its earlier steps would have made."""
        found = self._ctx.book.find_instruments(scope, self._type, values, self._keys)
        planned = self._ctx.input.table(PLANNED)
        if planned is None:
            return found
        planned = planned.filter(pl.col("value").is_in(values.implode()), scope=scope, variable=IDENTIFIER + self._type)
        return pl.concat([found, planned.drop("scope", "variable").collect()], how="diagonal")
