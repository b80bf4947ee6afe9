"""What a processor asks of those before it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from airflow_rcf.expressions.syntax import Node

Item = TypeVar("Item")


@dataclass(frozen=True)
class Demands:
    same: tuple[str, ...] = ()
    """Fields in which records must agree to be made into one."""
    filled: tuple[str, ...] = ()
    """Fields that none of those records may lack."""
    cancels: tuple[Node, ...] = ()
    """A record that meets one of these is a cancel. It needs no instrument, and cannot be added to a trade."""
    files_apart: bool = False
    """Whether a resent file must still be told from its original."""
    quantities: tuple[str, ...] = ()
    """Fields that give a holding's units to a Set, which zeroes the holding if its record is filtered out."""

    def __or__(self, other: "Demands") -> "Demands":
        return Demands(
            _distinct(self.same + other.same),
            _distinct(self.filled + other.filled),
            _distinct(self.cancels + other.cancels),
            self.files_apart or other.files_apart,
            _distinct(self.quantities + other.quantities),
        )

    def before(self, made_from: Callable[[str], list[str]]) -> "Demands":
        """The same, in terms of the fields that a processor is given."""
        cancels = [
            test
            for test in self.cancels
            if not test.maps_read() and all(made_from(name) == [name] for name in test.fields_read())
        ]
        same = [*self.same, *(name for test in self.cancels if test not in cancels for name in test.fields_read())]
        filled = (sources[0] for sources in map(made_from, self.filled) if len(sources) == 1)
        behind, quantities = (_distinct(chain(*map(made_from, names))) for names in (same, self.quantities))
        return Demands(behind, _distinct(filled), tuple(cancels), self.files_apart, quantities)


def _distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))
