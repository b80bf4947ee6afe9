"""Tries each connection that a dataflow uses. Nothing is read from it or written to it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from airflow_rcf.books.opening import open_book
from airflow_rcf.connectors.api import Api
from airflow_rcf.connectors.contract import Connector
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.sink import Sink
from airflow_rcf.notifications.dispatch import MailFactory, possible_mails
from airflow_rcf.notifications.send import NoRecipient, addressed
from airflow_rcf.processors.booking.resolver import Resolver
from airflow_rcf.processors.enrichment import Enrichment
from airflow_rcf.processors.notification import MailSettings
from airflow_rcf.processors.sink_file import SinkFile
from airflow_rcf.settings.errors import RcfError
from airflow_rcf.settings.secrets import redact, reveal
from airflow_rcf.settings.tokens import Tokens


class Probe(NamedTuple):
    subject: str
    fault: str | None = None
    is_needed: bool = True


def probe_connections(dataflow: Dataflow, local: Path | None = None) -> Iterator[Probe]:
    environment = dataflow.environment(local)
    if any(_uses_book(step.processor) for step in dataflow.steps):
        subject = f"The book in {local}" if local else f'The book\'s connection "{environment.connection_id}"'
        yield _attempt(subject, partial(_probe_book, environment))
    tokens, tried = Tokens(dataflow.dates(datetime.now(UTC)), reveal), []
    for step in dataflow.steps:
        secrets = _attempt(f"The secrets of {step.name}", partial(step.resolve_tokens, tokens))
        if secrets.fault:
            yield secrets
            continue
        for connector in _connectors(step.resolve_tokens(tokens)):
            settings = (type(connector), dict(connector))
            if settings not in tried:
                tried.append(settings)
                yield _attempt(f"{connector.describe()} of {step.name}", partial(connector.probe, environment))
    for name, factory in possible_mails(dataflow).items():
        yield _attempt(name, partial(_probe_mail, factory, dataflow, tokens))


def _probe_mail(factory: MailFactory, dataflow: Dataflow, tokens: Tokens) -> None:
    from airflow_rcf.notifications.smtp import probe

    mail = factory(tokens)
    assert isinstance(mail, MailSettings)
    probe(addressed(mail, dataflow.details.mail_to))


def _uses_book(processor: Processor) -> bool:
    return isinstance(processor, Resolver | Sink) and not isinstance(processor, SinkFile)


def _probe_book(environment: Environment) -> None:
    with closing(open_book(environment)) as book:
        book.probe()


def _connectors(processor: Processor) -> list[Connector]:
    if isinstance(processor, Enrichment) and processor.connection_id:
        return [Api.model_construct(**dict(processor))]
    return [value for value in processor.walk() if isinstance(value, Connector)]


def _attempt(subject: str, probe: Callable[[], object]) -> Probe:
    try:
        probe()
    except (RcfError, OSError, ValueError) as error:
        return Probe(subject, redact(str(error)), not isinstance(error, NoRecipient))
    return Probe(subject)
