"""Value maps."""

from collections.abc import Mapping

import polars as pl

from airflow_rcf.expressions.errors import complain, null_unless
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.expressions.values import Value
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import Text


def positions(text: pl.Series, keys: pl.Series) -> pl.Series:
    """For each text, the position of its key: the exact one, else the only one that matches trimmed and in any case."""
    table = pl.DataFrame({"key": keys}).with_row_index()
    found = _look_up(text, table.unique("key", keep="first"))
    if found.null_count() == text.null_count():
        return found
    loose = table.with_columns(pl.col("key").str.strip_chars().str.to_lowercase()).unique("key", keep="none")
    return found.fill_null(_look_up(null_unless(text, found.is_null()).str.strip_chars().str.to_lowercase(), loose))


def _look_up(text: pl.Series, table: pl.DataFrame) -> pl.Series:
    return text.to_frame("key").join(table, on="key", how="left", maintain_order="left")["index"]


class Lookup:
    """A map's entries, ready for a column of keys."""

    def __init__(self, name: str, entries: Mapping[str, str]) -> None:
        self.name = name
        self.keys = pl.Series(list(entries), dtype=pl.String)
        self.results = pl.Series([result or None for result in entries.values()], dtype=pl.String)

    def positions(self, value: Value) -> pl.Series:
        return positions(value.text.fill_null(""), self.keys)

    def apply(self, value: Value) -> Value:
        """Each key's result. An empty key gives an empty result, unless the map has one for it."""
        at = self.positions(value)
        numbers = self.results.cast(NUMBER, strict=False)
        parsed_number = numbers.gather(at) if numbers.null_count() < len(numbers) else None
        mapped = Value(self.results.gather(at), parsed_number=parsed_number).failing(value.errors)
        if at.null_count() == 0:
            return mapped
        unknown = at.is_null() & ~value.is_empty
        return mapped.failing(complain(unknown, f'{value.name} "', value.text, f'" is not a key of {self.name}.'))


class ValueMap(Settings):
    """Pairs of key and result. A key matches exactly, or else trimmed and ignoring case."""

    label = "A value map"

    name: str = setting("What value sources and conditions call the map.", also=("mapName",), published=True)
    map: dict[str, Text] | None = setting("Each key and its result.", None, published=True)
    view: str | None = setting(
        "In place of `map`: a Luminesce view to read when the run needs it.", None, published=True
    )
    input_column: str | None = setting("The view's column of keys.", None, published=True)
    output_column: str | None = setting("The view's column of results.", None, published=True)

    def check(self, validation: Validation) -> None:
        if self.view:
            self.require(validation, "for a view", "input_column", "output_column")
        if self.view and self.map:
            validation.error(self.place("view"), f'{self.name} has both "map" and "view". Keep one.')
        elif not self.view and self.map is None:
            validation.error(self.place(), f'{self.name} needs "map" or "view".')
