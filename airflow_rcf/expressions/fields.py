"""A batch of records as named values. Errors and parsed numbers ride in hidden columns beside their field."""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce

import polars as pl
import polars.selectors as cs

from airflow_rcf.expressions.errors import repeat
from airflow_rcf.expressions.numbers import NUMBER, format_numbers
from airflow_rcf.expressions.values import Value
from airflow_rcf.settings.errors import Stop, quoted
from airflow_rcf.settings.names import FieldOrConstant, fold

HIDDEN = "rcf:"
DECIMAL_STYLE = "rcf:spelling"
ERROR, PARSED_NUMBER = _BESIDE = "rcf:error:", "rcf:number:"


def column(name: str) -> pl.Expr:
    """A column by a user's name for it, which `pl.col` might take for a pattern."""
    return cs.by_name(name).as_expr()


def field_names(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if not name.startswith(HIDDEN)]


def find_field(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that `name` means. An exact match wins."""
    if name in names:
        return name
    matches = [other for other in names if fold(other) == fold(name)]
    if len(matches) > 1:
        raise Stop(f'The field "{name}" could be any of {quoted(matches)}. Spell it exactly as one of them.')
    return matches[0] if matches else None


def columns_for(columns: Iterable[str], folded: Collection[str] | None) -> list[str]:
    """The columns that hold these fields, and those that every record has. None stands for all fields."""
    owners = {name: reduce(str.removeprefix, _BESIDE, name) for name in columns}
    return [
        name for name, owner in owners.items() if folded is None or owner.startswith(HIDDEN) or fold(owner) in folded
    ]


class Fields:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    @property
    def frame(self) -> pl.DataFrame:
        return self._frame

    @frame.setter
    def frame(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self._values: dict[str, Value] = {}

    def __len__(self) -> int:
        return self._frame.height

    @property
    def names(self) -> list[str]:
        return field_names(self._frame.columns)

    def find(self, name: str) -> str | None:
        return name if name in self._frame else find_field(name, self.names)

    def __getitem__(self, name: str | FieldOrConstant) -> Value:
        """The field's value. A field that these records lack is empty."""
        if isinstance(name, FieldOrConstant):
            return self[name.text] if name.is_field else self.constant(name.text)
        if name not in self._values:
            found = self.find(name)
            data, errors, parsed_number = (self._column(prefix + found) if found else None for prefix in ("", *_BESIDE))
            data = repeat(None, len(self), pl.String) if data is None else data
            self._values[name] = Value(data, errors, parsed_number, self._column(DECIMAL_STYLE), name)
        return self._values[name]

    def __setitem__(self, name: str, value: Value) -> None:
        old = self.find(name)
        frame = self._frame
        if old is not None:
            frame = frame.drop(cs.by_name([prefix + old for prefix in _BESIDE], require_all=False)).rename({old: name})
            self._values = {key: kept for key, kept in self._values.items() if fold(key) != fold(name)}
        columns = {name: value.data, ERROR + name: value.errors, PARSED_NUMBER + name: value.parsed_number}
        self._frame = frame.with_columns(data.alias(key) for key, data in columns.items() if data is not None)

    def drop(self, names: Iterable[str]) -> None:
        found = list(filter(None, map(self.find, names)))
        columns = {prefix + name for name in found for prefix in ("", *_BESIDE)}
        if columns:
            self._frame = self._frame[[name for name in self._frame.columns if name not in columns]]
            self._values = {key: kept for key, kept in self._values.items() if fold(key) not in map(fold, found)}

    def constant(self, text: str | None) -> Value:
        return Value.constant(text, len(self))

    def flags(self, value: bool) -> pl.Series:
        return repeat(value, len(self), pl.Boolean)

    def _column(self, name: str) -> pl.Series | None:
        found: pl.Series | None = self._frame.get_column(name, default=None)
        return found


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One frame of all these records, whose fields may differ in presence, letter case and kind."""
    if all(frame.schema == frames[0].schema for frame in frames[1:]):
        return pl.concat(frames)
    spellings: dict[str, str] = {}
    aligned = []
    for frame in frames:
        names, renames = field_names(frame.columns), dict[str, str]()
        for name in names:
            first = spellings.setdefault(fold(name), name)
            if first not in names and first not in renames.values():
                renames |= {prefix + name: prefix + first for prefix in ("", *_BESIDE)}
        aligned.append(frame.rename(renames, strict=False))
    numbers = {name for frame in aligned for name, dtype in frame.schema.items() if dtype == NUMBER}
    aligned = [_empty_as_numbers(frame, numbers) for frame in aligned]
    texts = {name for frame in aligned for name, dtype in frame.schema.items() if dtype == pl.String}
    return pl.concat([_as_text(frame, texts) for frame in aligned], how="diagonal")


def _empty_as_numbers(frame: pl.DataFrame, numbers: set[str]) -> pl.DataFrame:
    empty = [name for name in numbers if name in frame and frame[name].dtype == pl.String and not frame[name].count()]
    return frame.cast(dict.fromkeys(empty, NUMBER)) if empty else frame


def _as_text(frame: pl.DataFrame, texts: set[str]) -> pl.DataFrame:
    mixed = [name for name, dtype in frame.schema.items() if dtype == NUMBER and name in texts]
    return frame.with_columns(
        *(format_numbers(column(name)) for name in mixed), *(column(name).alias(PARSED_NUMBER + name) for name in mixed)
    )
