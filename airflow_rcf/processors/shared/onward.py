"""What the book will make of a step's records, in terms of the fields that they have there."""

from collections.abc import Callable, Iterator

from airflow_rcf.flows.context import Work
from airflow_rcf.flows.processor import Processor
from airflow_rcf.processors.booking.sinks import PortfolioSink
from airflow_rcf.processors.portfolio_resolver import PortfolioResolver
from airflow_rcf.processors.upsert_holdings import UpsertHoldings
from airflow_rcf.processors.upsert_transaction import UpsertTransaction
from airflow_rcf.settings.names import FieldOrConstant

Sources = tuple[str, ...]
"""The fields that one value is made from."""


def account_fields(work: Work) -> list[str]:
    """Those that say whose a record is. There are none if it goes on to no portfolio."""
    return list(dict.fromkeys(name for sources in _traced(work, _account) for name in sources))


def amounts(work: Work) -> list[Sources]:
    """The quantities and sums of money that are booked."""
    return _traced(work, _amounts)


def _account(processor: Processor) -> tuple[FieldOrConstant | None, ...]:
    if isinstance(processor, PortfolioResolver):
        return processor.scope, processor.portfolio_code
    return (processor.portfolio_scope, processor.portfolio_code) if isinstance(processor, PortfolioSink) else ()


def _amounts(processor: Processor) -> tuple[FieldOrConstant | None, ...]:
    if isinstance(processor, UpsertHoldings):
        return processor.units, processor.cost, processor.portfolio_cost
    return (processor.units, processor.total_consideration_amount) if isinstance(processor, UpsertTransaction) else ()


def _traced(work: Work, values_of: Callable[[Processor], tuple[FieldOrConstant | None, ...]]) -> list[Sources]:
    def after(key: str) -> Iterator[Sources]:
        for step in work.run.steps:
            if not step.processor.is_source and any(link.step == key for link in step.inputs):
                yield from (tuple(given.fields_read()) for given in values_of(step.processor) if given)
                for later in after(step.key):
                    yield tuple(source for name in later for source in step.processor.made_from(name))

    return list(dict.fromkeys(filter(None, after(work.step.key))))
