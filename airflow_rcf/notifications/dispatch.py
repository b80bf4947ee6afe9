"""Which mail follows a run. One that cannot be sent is logged, and stops no other."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.post_process import PostProcessTask
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.notifications.compose import compose, new_message
from airflow_rcf.notifications.send import NoRecipient, addressed, send
from airflow_rcf.notifications.summary import RunSummary
from airflow_rcf.processors.notification import MailSettings, Notification
from airflow_rcf.reporting.report import Report, read_report, write_report
from airflow_rcf.runs.start import FOLLOWED_KINDS
from airflow_rcf.runtime.start import stored_dataflow
from airflow_rcf.settings.errors import RcfError
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.secrets import redact, reveal
from airflow_rcf.settings.tokens import Tokens

log = logging.getLogger(__name__)
_NOT_SENT = 'The mail "%s" was not sent. %s'
_SAME_MAIL = {"to", "cc", "bcc", "subject_line", "body", "is_html", "attach_flow_summary"}


def send_notification_steps(run: Run, report: Report) -> None:
    """Send the mail of the run's Notification processors, and no other."""
    if report.kind not in FOLLOWED_KINDS:
        return
    steps = run.steps if run.start.options.reads_sources else _dataflow_of(run).steps
    for factory in _notifications(steps).values():
        _send(factory, _dataflow_of(run), RunSummary.of(run, report, ""), _SentMail(run))


def notify(run: Run, report: Report, link: str, clears: int = 0) -> str | None:
    """Send all the mail that is due for a report that has just been written. `clears` counts the run's clearings.

    Gives the reason if the run's own mail was due, had a recipient, and could not be sent.
    """
    sent = _SentMail(run, clears)
    sent.add("reported")
    return _notify(_dataflow_of(run), RunSummary.of(run, report, link), sent)


def notify_after_failure(run: Run, link: str, failure: str, clears: int = 0) -> None:
    """Send what is still due when the run is over, writing the report if nothing lived to.

    `failure` says why Airflow failed the run, which it may have done though the dataflow completed.
    """
    sent = _SentMail(run, clears)
    report = (read_report(run.folder) if "reported" in sent else None) or write_report(run)
    dataflow, summary = _dataflow_of(run), RunSummary.of(run, report, link)
    if not summary.has_failed:
        failed = replace(
            summary, has_failed=True, message=f"{failure} The dataflow itself completed. {summary.message}"
        )
        _send(_alert, dataflow, failed, sent)
        _send_requested(dataflow, summary, sent)
    else:
        _notify(dataflow, summary, sent)


def notify_without_run(dataflow: Dataflow, summary: RunSummary) -> None:
    """For a run of which the store can say nothing."""
    _notify(dataflow, summary, set())


def send_alert(mail_to: Sequence[str], subject: str, body: str) -> None:
    """About a dataflow that has no report to tell of: one that is late, or does not load."""
    try:
        send(addressed(MailSettings(), mail_to), new_message(subject, redact(body)))
    except (RcfError, ValueError) as error:
        log.warning(_NOT_SENT, subject, redact(str(error)))


class _SentMail:
    """What has been done about the run as it now stands. Running any of its steps again makes a clean slate."""

    def __init__(self, run: Run, clears: int = 0) -> None:
        receipts = run.receipts(run.steps).values()
        attempts = [run.start.attempt, *(receipt.attempt for receipt in receipts)]
        # A killed step leaves no receipt, so only the clearing tells its second death from its first.
        if len(receipts) < len(run.steps) and not any(receipt.stop for receipt in receipts):
            attempts.append(str(clears))
        self._run, self._folder = run, run.folder.mail / _checksum(attempts)

    def __contains__(self, name: str) -> bool:
        """A dry run has no mail to send."""
        return self._run.start.options.is_dry or (self._folder / name).read() is not None

    def add(self, name: str) -> None:
        (self._folder / name).write_text("")


MailFactory = Callable[[Tokens], Settings]
"""Gives a `MailSettings`. Each has its tokens resolved apart, so that one missing secret stops only its own mail."""


def possible_mails(dataflow: Dataflow) -> dict[str, MailFactory]:
    """Every mail that a run may send, by what a message calls it."""
    return {"The mail about a failure": _alert} | _requested_mails(dataflow)


def _notify(dataflow: Dataflow, summary: RunSummary, sent: _SentMail | set[str]) -> str | None:
    fault = _send(_alert, dataflow, summary, sent) if summary.needs_attention else None
    _send_requested(dataflow, summary, sent)
    return fault


def _send_requested(dataflow: Dataflow, summary: RunSummary, sent: _SentMail | set[str]) -> None:
    if summary.kind in FOLLOWED_KINDS:
        for factory in _requested_mails(dataflow).values():
            _send(factory, dataflow, summary, sent)


def _alert(tokens: Tokens) -> MailSettings:
    return MailSettings()


def _notifications(steps: Sequence[Step]) -> dict[str, MailFactory]:
    return {
        f"The mail of {step.key}": step.resolve_tokens for step in steps if isinstance(step.processor, Notification)
    }


def _requested_mails(dataflow: Dataflow) -> dict[str, MailFactory]:
    return _notifications(dataflow.steps) | {
        f"The mail of TriggerEmail-{number}": partial(_post_process_mail, task)
        for number, task in enumerate(dataflow.instance.post_process_tasks, 1)
        if task.action == "TriggerEmail"
    }


def _post_process_mail(task: PostProcessTask, tokens: Tokens) -> MailSettings:
    return MailSettings.of(task.parameters or {}, tokens).model_copy(update={"send_condition": task.trigger_on})


def _send(factory: MailFactory, dataflow: Dataflow, summary: RunSummary, sent: _SentMail | set[str]) -> str | None:
    """Send one mail, if it is due and unsent. Gives the reason if it has a recipient and could not be sent."""
    try:
        mail = factory(Tokens(summary.dates, reveal))
        assert isinstance(mail, MailSettings)
        if mail.send_condition in ("Always", "OnFailure" if summary.has_failed else "OnSuccess"):
            mail = addressed(mail, dataflow.details.mail_to)
            mark = _checksum([summary.status, mail.model_dump(include=_SAME_MAIL)])
            if mark not in sent:
                send(mail, compose(mail, summary))
                sent.add(mark)
    except (RcfError, ValueError) as error:
        why = redact(str(error))
        log.warning(_NOT_SENT, summary.headline, why)
        return None if isinstance(error, NoRecipient) else why
    return None


def _dataflow_of(run: Run) -> Dataflow:
    return stored_dataflow(run.start, run.environment.home)


def _checksum(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
