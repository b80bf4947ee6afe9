"""What a step is told by the steps before it. It travels down the flows once, when the definition is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Port(NamedTuple):
    """One output of one step."""

    step_number: int
    name: str


class SourceStep(NamedTuple):
    """A source, as the steps after it know it."""

    number: int
    name: str
    is_dated: bool
    """Whether what it reads depends on the run's dates."""


@dataclass(frozen=True, kw_only=True)
class Upstream:
    """What is known of the records that reach a step: where they came from, and what has been looked up for them."""

    sources: tuple[SourceStep, ...] = ()
    """Those whose records arrive, in the run's order."""
    portfolio_scope_field: str | None = None
    portfolio_code_field: str | None = None
    luid_field: str | None = None
    instrument_scopes: tuple[str, ...] = ()
    """Where the instruments were looked up."""
    expects_all_portfolios: bool = False
    repeat_checks: frozenset[int] = frozenset()
    """The numbers of the steps that may fail a record only for repeating one that is meant to load."""
    has_only_leftovers: bool = False
    """Whether the records are only those that an earlier step could not resolve, or failed."""

    @classmethod
    def merged(cls, inputs: Sequence["Upstream"]) -> "Upstream":
        """What holds for several flows together. Where they name different fields, the first that names one wins."""
        if len(inputs) < 2:
            return inputs[0] if inputs else cls()
        return cls(
            sources=tuple(sorted({source for one in inputs for source in one.sources})),
            portfolio_scope_field=next(filter(None, (one.portfolio_scope_field for one in inputs)), None),
            portfolio_code_field=next(filter(None, (one.portfolio_code_field for one in inputs)), None),
            luid_field=next(filter(None, (one.luid_field for one in inputs)), None),
            instrument_scopes=next(filter(None, (one.instrument_scopes for one in inputs)), ()),
            expects_all_portfolios=any(one.expects_all_portfolios for one in inputs),
            repeat_checks=frozenset().union(*(one.repeat_checks for one in inputs)),
            has_only_leftovers=all(one.has_only_leftovers for one in inputs),
        )
