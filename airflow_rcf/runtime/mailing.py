"""The mail that follows a run. A mail that cannot be sent is logged, and changes nothing else."""

import hashlib
import html
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import partial

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.post_process import PostProcessTask
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.processors.notification import TOKEN, Letter, Notification, split_addresses
from airflow_rcf.runtime.ending import Ending
from airflow_rcf.runtime.loading import load_dataflow
from airflow_rcf.runtime.report import Report, read_report, write_report
from airflow_rcf.settings.errors import RcfError, Stop, quoted
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import fold_key
from airflow_rcf.settings.secrets import redact, reveal
from airflow_rcf.settings.tokens import Tokens

log = logging.getLogger(__name__)
_LONGEST_SUBJECT = 250
_SAME_MAIL = {"to", "cc", "bcc", "subject_line", "body", "is_html", "attach_flow_summary"}


def notify(run: Run, report: Report) -> None:
    """Send the mail of the run's Notification processors, and no other."""
    if letters := list(_notifications(run.steps)):
        _send(letters, _dataflow_of(run), Ending.of(run, report, ""), _Marks(run))


def announce(run: Run, report: Report, link: str, clears: int = 0) -> None:
    """Send all the mail that is due for a report that has just been written. `clears` counts the run's clearings."""
    (marks := _Marks(run, clears)).add("reported")
    _announce(_dataflow_of(run), Ending.of(run, report, link), marks)


def announce_late(run: Run, link: str, failure: str, clears: int = 0) -> None:
    """Send what is still due when the run is over, writing the report if nothing lived to.

    `failure` says why Airflow failed the run, which it may have done though the dataflow completed.
    """
    marks = _Marks(run, clears)
    report = (read_report(run.store, run.folder) if "reported" in marks else None) or write_report(run)
    dataflow, ending = _dataflow_of(run), Ending.of(run, report, link)
    if not ending.has_failed:
        failed = replace(ending, has_failed=True, message=f"{failure} The dataflow itself completed. {ending.message}")
        _send([_alert], dataflow, failed, marks)
        _send(_asked_for(dataflow), dataflow, ending, marks)
    else:
        _announce(dataflow, ending, marks)


def announce_unrecorded(dataflow: Dataflow, ending: Ending) -> None:
    """For a run of which the store can say nothing."""
    _announce(dataflow, ending, set())


def send_alert(mail_to: Sequence[str], subject: str, body: str) -> None:
    """About a dataflow that has no report to tell of: one that is late, or does not load."""
    with _only_logged(subject):
        _post(_addressed(Letter(), mail_to), _message(subject, redact(body)))


class _Marks:
    """What has been done about the run as it now stands. Running any of its steps again makes a clean slate."""

    def __init__(self, run: Run, clears: int = 0) -> None:
        receipts = run.receipts(run.steps).values()
        attempts = [run.start.attempt, *(receipt.attempt for receipt in receipts)]
        # A killed step leaves no receipt, so only the clearing tells its second death from its first.
        if len(receipts) < len(run.steps) and not any(receipt.stop for receipt in receipts):
            attempts.append(str(clears))
        self._run, self._folder = run, f"{run.folder}/mail/{_checksum(attempts)}"

    def __contains__(self, name: str) -> bool:
        """A dry run has no mail to send."""
        return self._run.start.options.is_dry or self._run.store.read(f"{self._folder}/{name}") is not None

    def add(self, name: str) -> None:
        self._run.store.write(f"{self._folder}/{name}", b"")


Draft = Callable[[Tokens], Settings]
"""Gives a `Letter`. Each is settled apart, so that one missing secret stops only its own mail."""


def _announce(dataflow: Dataflow, ending: Ending, marks: _Marks | set[str]) -> None:
    alerts = [_alert] if ending.needs_attention else []
    _send([*alerts, *_asked_for(dataflow)], dataflow, ending, marks)


def _alert(tokens: Tokens) -> Letter:
    return Letter()


def _notifications(steps: Sequence[Step]) -> Iterator[Draft]:
    return (step.settled for step in steps if isinstance(step.processor, Notification))


def _asked_for(dataflow: Dataflow) -> list[Draft]:
    tasks = (task for task in dataflow.instance.post_process_tasks if task.action == "TriggerEmail")
    return [*_notifications(dataflow.steps), *(partial(_post_process_letter, task) for task in tasks)]


def _post_process_letter(task: PostProcessTask, tokens: Tokens) -> Letter:
    return Letter.of(task.parameters or {}, tokens).model_copy(update={"send_condition": task.trigger_on})


def _send(drafts: Sequence[Draft], dataflow: Dataflow, ending: Ending, marks: _Marks | set[str]) -> None:
    for draft in drafts:
        with _only_logged(ending.headline):
            letter = draft(Tokens(ending.dates, reveal))
            assert isinstance(letter, Letter)
            if letter.send_condition not in ("Always", "OnFailure" if ending.has_failed else "OnSuccess"):
                continue
            letter = _addressed(letter, dataflow.details.mail_to)
            if (mark := _checksum([ending.status, letter.model_dump(include=_SAME_MAIL)])) not in marks:
                _post(letter, _compose(letter, ending))
                marks.add(mark)


@contextmanager
def _only_logged(subject: str) -> Iterator[None]:
    try:
        yield
    except (RcfError, ValueError) as error:
        log.warning('The mail "%s" was not sent. %s', subject, redact(str(error)))


def _addressed(letter: Letter, mail_to: Sequence[str]) -> Letter:
    from airflow.sdk import conf

    if letter.to or letter.cc or letter.bcc:
        return letter
    if not (to := split_addresses(list(mail_to) or [conf.get("rcf", "mail_to")])):
        raise Stop("It has no recipient. Set the definition's mailTo, or Airflow's setting [rcf] mail_to.")
    return letter.model_copy(update={"to": to})


def _post(letter: Letter, message: EmailMessage) -> None:
    from airflow_rcf.runtime.smtp import deliver

    for header, addresses in {"To": letter.to, "Cc": letter.cc, "Bcc": letter.bcc}.items():
        if addresses:
            message[header] = ", ".join(addresses)
    refused = deliver(message, letter)
    log.info('Sent the mail "%s".', message["Subject"])
    if refused:
        log.warning("The mail server refused %s.", quoted(refused))


def _message(subject: str, body: str, is_html: bool = False) -> EmailMessage:
    message = EmailMessage()
    message["Subject"] = " ".join(subject.split())[:_LONGEST_SUBJECT]
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="airflow-rcf")
    message["Auto-Submitted"] = "auto-generated"
    # Not every server takes 8-bit text.
    message.set_content(body, "html" if is_html else "plain", cte="quoted-printable")
    return message


def _compose(letter: Letter, ending: Ending) -> EmailMessage:
    values = {name: redact(value) for name, value in ending.tokens.items()}
    subject = _filled(letter.subject_line, values) if letter.subject_line else ending.headline
    if letter.is_html:
        values = {name: html.escape(value) for name, value in values.items()}
        values["details"] = f"<pre>{values['details']}</pre>"
    message = _message(subject, _filled(letter.body or "{{Details}}", values), letter.is_html)
    if letter.attach_flow_summary:
        name = f"{ending.dataflow}_{ending.dates.run_date}_flow_summary.csv"
        message.add_attachment(ending.flow_summary().decode(), "csv", filename=name, cte="quoted-printable")
    return message


def _filled(text: str, values: dict[str, str]) -> str:
    return TOKEN.sub(lambda token: values.get(fold_key(token[1]), token[0]), text)


def _dataflow_of(run: Run) -> Dataflow:
    return load_dataflow(run.site.home / run.start.definition, run.start.documents)


def _checksum(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
