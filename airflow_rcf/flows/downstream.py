"""What a step is told by the steps after it. It travels up the flows once, when the definition is loaded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from airflow_rcf.expressions.syntax import Node

Item = TypeVar("Item")
Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Downstream:
    """What will be made of a step's records, in terms of the fields that they have as they leave it."""

    accounts: Names = ()
    """Fields that say whose a record is. There are none if it goes on to no portfolio."""
    amounts: tuple[Names, ...] = ()
    """For each quantity or sum of money that is booked, the fields that it is made from."""
    same: Names = ()
    """Fields in which records must agree to be made into one."""
    filled: Names = ()
    """Fields that none of those records may lack."""
    cancels: tuple[Node, ...] = ()
    """A record that meets one of these is a cancel. It needs no instrument, and cannot be added to a trade."""
    files_apart: bool = False
    """Whether a resent file must still be told from its original."""
    quantities: Names = ()
    """Fields that give a holding's units to a Set, which zeroes the holding if its record is filtered out."""

    def __or__(self, other: "Downstream") -> "Downstream":
        return Downstream(
            accounts=_distinct(self.accounts + other.accounts),
            amounts=_distinct(filter(None, self.amounts + other.amounts)),
            same=_distinct(self.same + other.same),
            filled=_distinct(self.filled + other.filled),
            cancels=_distinct(self.cancels + other.cancels),
            files_apart=self.files_apart or other.files_apart,
            quantities=_distinct(self.quantities + other.quantities),
        )

    def before(self, made_from: Callable[[str], list[str]]) -> "Downstream":
        """The same, in terms of the fields that go into a step. `made_from` gives those behind each that comes out."""

        def behind(names: Iterable[str]) -> Names:
            return _distinct(source for name in names for source in made_from(name))

        cancels, same = [], list(self.same)
        for test in self.cancels:
            if not test.maps_read() and all(made_from(name) == [name] for name in test.fields_read()):
                cancels.append(test)
            else:  # it cannot be tested further up, so rows must agree in all that it reads
                same += test.fields_read()
        return Downstream(
            accounts=behind(self.accounts),
            amounts=_distinct(filter(None, map(behind, self.amounts))),
            same=behind(same),
            filled=_distinct(sources[0] for sources in map(made_from, self.filled) if len(sources) == 1),
            cancels=tuple(cancels),
            files_apart=self.files_apart,
            quantities=behind(self.quantities),
        )


def _distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))
