"""The fields that a processor reads and writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from airflow_rcf.settings.names import fold


@dataclass(frozen=True, kw_only=True)
class FieldUse:
    """What a processor does with fields. By this a parser knows what to expect, and unread fields are dropped."""

    reads: Sequence[str]
    """All of them. `Settings.fields_read` gives those that the processor's settings name."""
    writes: Sequence[str] = ()
    may_write: Sequence[str] = ()
    """Fields that only some of its outputs or records get."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """The fields that it takes away, and their new names."""
    reads_all: bool = False
    writes_unknown: bool = False
    """Whether it adds fields that cannot be named before the run."""
    sorts_by: str | None = None
    """A field by which its input is sorted first."""
    lineage: Callable[[str], list[str]] | None = None
    """Gives the input fields behind a field of its output, if it can say."""

    def made_from(self, name: str) -> list[str]:
        """The input fields on which a field of the output is known to depend."""
        if self.lineage:
            return self.lineage(name)
        return [] if fold(name) in map(fold, self.writes) else [name]
