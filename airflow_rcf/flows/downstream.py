"""What a step is told by the steps after it. It travels up the flows once, when the definition is loaded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from airflow_rcf.expressions.syntax import Node
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.settings.names import fold

Item = TypeVar("Item")
Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Downstream:
    """What will be made of a step's records, in terms of the fields that they have as they leave it."""

    amounts: tuple[Names, ...] = ()
    """For each quantity or sum of money that is booked, the fields that it is made from."""
    must_agree: Names = ()
    """Fields in which records must agree to be made into one."""
    required: Names = ()
    """Fields that none of those records may lack."""
    cancels: tuple[Node, ...] = ()
    """A record that meets one of these is a cancel. It needs no instrument, and cannot be added to a trade."""
    has_later_cancels: bool = False
    """Whether a record that meets none of those may still prove to be a cancel."""
    keeps_files_apart: bool = False
    """Whether a resent file must still be told from its original."""
    needs_left_out: bool = False
    """Whether a sink must see even the records that are not meant for it, as a Set must before it zeroes a holding."""

    def __or__(self, other: "Downstream") -> "Downstream":
        return Downstream(
            amounts=_distinct(filter(None, self.amounts + other.amounts)),
            must_agree=_distinct(self.must_agree + other.must_agree),
            required=_distinct(self.required + other.required),
            cancels=_distinct(self.cancels + other.cancels),
            has_later_cancels=self.has_later_cancels or other.has_later_cancels,
            keeps_files_apart=self.keeps_files_apart or other.keeps_files_apart,
            needs_left_out=self.needs_left_out or other.needs_left_out,
        )

    def before(self, use: FieldUse) -> "Downstream":
        """The same, in terms of the fields that go into a step."""
        made_from = use.made_from

        def behind(names: Iterable[str]) -> Names:
            return _distinct(source for name in names for source in made_from(name))

        cancels, same = [], list(self.must_agree)
        for test in self.cancels:
            if not test.maps_read() and all(made_from(name) == [name] for name in test.fields_read()):
                cancels.append(test)
            else:  # it cannot be tested further up, so rows must agree in all that it reads
                same += test.fields_read()
        tested = {fold(name) for test in cancels for name in test.fields_read()}
        is_unsure = bool(tested if use.writes_unknown else tested.intersection(map(fold, use.may_write)))
        return Downstream(
            amounts=_distinct(filter(None, map(behind, self.amounts))),
            must_agree=behind(same),
            required=_distinct(sources[0] for sources in map(made_from, self.required) if len(sources) == 1),
            cancels=tuple(cancels),
            has_later_cancels=self.has_later_cancels or len(cancels) < len(self.cancels) or is_unsure,
            keeps_files_apart=self.keeps_files_apart,
            needs_left_out=self.needs_left_out,
        )


def _distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))
