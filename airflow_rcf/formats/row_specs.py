"""The layout of a fixed-width file."""

import polars as pl

from airflow_rcf.expressions.errors import Errors, complain, first_of, null_unless
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation

LONGEST_LINE = 1 << 20
_OVERPUNCHED = {
    letter: f"{digit}{sign}"
    for sign, letters in (("+", "{ABCDEFGHI"), ("-", "}JKLMNOPQR"))
    for digit, letter in enumerate(letters)
}


class IdentifierSpec(Settings):
    """How a kind of row is recognised."""

    start_pos: int = setting("Where the identifier starts, from 1.", 1, published=True, ge=1, le=LONGEST_LINE)
    length: int | None = setting("Its length.", None, published=True, ge=1, le=LONGEST_LINE)
    identifier_value: str = setting("Its exact text, spaces included.", published=True, tokens="none")

    def check(self, validation: Validation) -> None:
        if self.length and len(self.identifier_value) > self.length:
            validation.error(self.place(), f'"{self.identifier_value}" is longer than the length, so no row can match.')

    def matches(self, lines: pl.Series) -> pl.Series:
        length = self.length or len(self.identifier_value)
        return lines.str.slice(self.start_pos - 1, length).str.pad_end(length) == self.identifier_value.ljust(length)


class RowItemSpec(Settings):
    """A field of a row."""

    reference: str = setting("The field's name.", published=True)
    start_pos: int | None = setting("Where it starts, from 1.", None, published=True, ge=1, le=LONGEST_LINE)
    length: int | None = setting("How many characters it has.", None, published=True, ge=1, le=LONGEST_LINE)
    from_global: bool = setting("Take the field of this name from a `global` row.", False, published=True)
    implied_decimals: int | None = setting("How many of its digits come after an unwritten point.", None, ge=0, le=18)
    overpunch: bool = setting("Its last character is both a digit and the sign, as COBOL writes it.", False)

    def check(self, validation: Validation) -> None:
        if not self.from_global:
            self.require(validation, 'unless it is "fromGlobal"', "start_pos", "length")

    @property
    def end(self) -> int:
        return (self.start_pos or 1) - 1 + (self.length or 0)

    @property
    def is_number(self) -> bool:
        return self.implied_decimals is not None or self.overpunch

    def cut(self, lines: pl.Series, lengths: pl.Series) -> tuple[pl.Series, Errors]:
        """The trimmed values, and why any cannot be trusted."""
        start = (self.start_pos or 1) - 1
        written = lines.str.slice(start, self.length)
        texts = written.str.strip_chars()
        texts = null_unless(texts, texts != "")
        is_cut = (lengths < self.end) & texts.is_not_null()
        if not self.is_number and is_cut.any():
            # Trailing spaces are often dropped, but a number set to the right has none.
            is_cut &= written.str.contains(r"^\s+[+-]?[0-9.,]+$")
        cut_short = complain(is_cut, f"The line ends in the middle of {self.reference}.")
        if not self.is_number:
            return texts, cut_short
        numbers, errors = self._with_point(texts)
        return numbers, first_of(cut_short, errors)

    def _with_point(self, texts: pl.Series) -> tuple[pl.Series, Errors]:
        """A value with its own point stands, and so does a word such as N/A."""
        places, text = self.implied_decimals or 0, pl.col("text")
        signed = text.str.head(-1) + text.str.tail(1).replace(_OVERPUNCHED) if self.overpunch else text
        digits = text.str.strip_chars("+- ").str.strip_chars_start("0").str.pad_start(places + 1, "0")
        number = digits.str.head(-places) + "." + digits.str.tail(places) if places else digits
        number = pl.when(text.str.contains("-", literal=True)).then("-" + number).otherwise(number)
        numbers = (
            texts.to_frame("text")
            .select(signed.alias("text"))
            .select(pl.when(text.str.contains(r"^(?:[+-]? *[0-9]+|[0-9]+ *[+-])$")).then(number))
            .to_series()
        )
        if numbers.null_count() == texts.null_count():
            return numbers, None
        is_odd = numbers.is_null() & texts.str.contains(r"^[^.]*[0-9][^.]*$")
        why = f'" is not plain digits, as a number with {places} implied decimals must be.'
        return numbers.fill_null(texts), complain(is_odd, f'{self.reference} "', texts, why)


class RowSpec(Settings):
    """A kind of row."""

    reference: str = setting("A name for it, which the field `RowType` holds.", "Row", published=True)
    identifier_spec: IdentifierSpec | None = setting("By default, every line matches.", None, published=True)
    row_item_specs: list[RowItemSpec] = setting("Its fields.", [], published=True)
    is_global: bool = setting(
        "It is not a record. The rows below it may take its values.", False, also=("global",), published=True
    )
    trailer: bool = setting(
        "It is not a record. The rows above it may take its values, and a file that does not close with it is cut off.",
        False,
    )
    ignore: bool = setting("Pass over these lines.", False)

    def check(self, validation: Validation) -> None:
        names = [item.reference for item in self.row_item_specs]
        for name in {name for name in names if names.count(name) > 1}:
            validation.error(self.place(), f'The row "{self.reference}" has two fields named "{name}".')
        if self.is_record:
            self.require(validation, 'unless it is "ignore"', "row_item_specs")

    @property
    def is_record(self) -> bool:
        return not (self.is_global or self.trailer or self.ignore)

    @property
    def own_items(self) -> list[RowItemSpec]:
        return [item for item in self.row_item_specs if not item.from_global]

    @property
    def extent(self) -> int:
        return max((item.end for item in self.own_items), default=0)
