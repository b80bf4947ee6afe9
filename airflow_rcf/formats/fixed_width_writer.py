"""Records as fixed-width text."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO, Literal

import polars as pl

from airflow_rcf.expressions.errors import Errors, complain, first_of
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.formats.contract import Writer
from airflow_rcf.formats.row_specs import LONGEST_LINE
from airflow_rcf.formats.text import write_lines
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import FieldName

_PLACES = 18


class Column(Settings):
    """A field's place in a fixed-width row."""

    source: FieldName = setting("The field.", also=("name", "field", "reference"))
    width: int = setting("How many characters it takes.", also=("length",), ge=1, le=LONGEST_LINE)
    align: Literal["Left", "Right"] = setting("Which side the value is set to.", "Left")
    zero_fill: bool = setting("Set the value to the right, behind its sign and zeros.", False)
    implied_decimals: int | None = setting("Write a number with this many decimals and no point.", None, ge=0, le=18)

    def cells(self, records: Fields) -> tuple[pl.Series, Errors]:
        texts, errors = records[self.source].text, None
        if self.implied_decimals is not None:
            texts, errors = self._without_point(records, self.implied_decimals)
        errors = first_of(
            errors,
            complain(texts.str.len_chars() > self.width, f'{self.source} "', texts, f'" is wider than {self.width}.'),
            complain(texts.str.contains_any(["\r", "\n"]), f"{self.source} holds a line break."),
        )
        texts = (texts.str.zfill(self.width) if self.zero_fill else texts).fill_null("")
        return (texts.str.pad_end if self.align == "Left" else texts.str.pad_start)(self.width), errors

    def _without_point(self, records: Fields, places: int) -> tuple[pl.Series, Errors]:
        """Nothing is rounded: a number with more decimals fails."""
        value = records[self.source]
        digits = value.number.data.cast(pl.String).str.replace(".", "", literal=True)
        spare = "0" * (_PLACES - places)
        too_fine = complain(
            ~digits.str.ends_with(spare), f'{self.source} "', value.text, f'" has more than {places} decimals.'
        )
        texts = digits.str.strip_suffix(spare).str.replace(r"^(-?)0+([0-9])", "${1}${2}")
        return texts, first_of(value.number.errors, too_fine)


class FixedWidthWriter(Writer):
    """A line for each record, in UTF-8, with no header. A value is never cut to fit: its record fails."""

    label = "FixedWidth"

    columns: list[Column] = setting(
        "The layout. By default each field is as wide as its longest value and a space.",
        [],
        also=("fixedWidthColumns", "columnWidths"),
    )

    def objections(self, records: Fields, names: Sequence[str]) -> Errors:
        return first_of(*(column.cells(records)[1] for column in self.columns or _fitted([records], names)))

    def write(self, batches: Iterable[Fields], names: Sequence[str], out: BinaryIO) -> None:
        columns = self.columns
        if not columns:
            batches = list(batches)
            columns = _fitted(batches, names)
        if not columns:
            return
        for records in batches:
            write_lines(pl.concat_str(pl.lit(column.cells(records)[0]) for column in columns), out)


def _fitted(batches: Sequence[Fields], names: Sequence[str]) -> list[Column]:
    def longest(name: str) -> int:
        return max(
            (n for records in batches for n in records[name].text.str.len_chars().drop_nulls().top_k(1)), default=0
        )

    return [Column.model_construct(source=FieldName(name), width=longest(name) + 1) for name in names]
