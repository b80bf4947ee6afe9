"""A record's id, and a file's number, are each a step's number and a position packed into one integer."""

from dataclasses import dataclass
from typing import TypeVar

import polars as pl

Number = TypeVar("Number", int, pl.Expr, pl.Series)


@dataclass(frozen=True)
class Numbering:
    per_step: int

    def make(self, step: int | Number, position: Number) -> Number:
        return position + step * self.per_step

    def step_of(self, number: Number) -> Number:
        return number // self.per_step

    def position_of(self, number: Number) -> Number:
        return number % self.per_step


RECORD_IDS, FILE_NUMBERS = Numbering(1 << 40), Numbering(1 << 20)
