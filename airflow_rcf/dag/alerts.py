"""`alertRules`, as Airflow's deadline alerts and a retry callback."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from airflow.sdk import Context, DeadlineAlert, DeadlineReference, SyncCallback

from airflow_rcf.dag.form import asks_for_dry_run
from airflow_rcf.dag.mail import run_link, task_failure
from airflow_rcf.dag.start_by import StartBy
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.schedule.settings import AlertRule
from airflow_rcf.notifications.dispatch import send_alert
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.store.configured import configured_store

ApiRun = Mapping[str, Any]
"""As Airflow's REST API gives it."""


def deadlines(dataflow: Dataflow) -> list[DeadlineAlert]:
    return [_deadline(rule, dataflow) for rule in dataflow.instance.alert_rules if rule.type != "FailedAfterRetries"]


def retry_callbacks(dataflow: Dataflow) -> list[Callable[[Context], None]]:
    """A run that fails after its retries always sends a mail, so only the first failure needs more."""
    rules = (rule for rule in dataflow.instance.alert_rules if rule.type == "FailedAfterRetries")
    return [
        partial(_first_failure, rule.level, dataflow.details.mail_to) for rule in rules if rule.alert_on_first_failure
    ]


def _deadline(rule: AlertRule, dataflow: Dataflow) -> DeadlineAlert:
    mail = {"level": rule.level, "mail_to": list(dataflow.details.mail_to)}
    if rule.type == "MaxDuration":
        limit = timedelta(minutes=rule.max_minutes or 0)
        callback = SyncCallback(still_running, mail | {"minutes": rule.max_minutes})
        return DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, limit, callback, rule.type)
    zone, at = (rule.time_zone or dataflow.instance.time_zone).key, str(rule.time_of_day)
    callback = SyncCallback(not_started, mail | {"by": f"{at[:5]} {zone}"})
    reference = StartBy(at, zone, " ".join(rule.days_of_week))
    return DeadlineAlert(reference, timedelta(minutes=rule.grace_minutes), callback, rule.type)


def not_started(context: Mapping[str, Any], level: str, mail_to: list[str], by: str) -> None:
    """A run that is waiting for its files has not started."""
    run, deadline = context["dag_run"], datetime.fromisoformat(str(context["deadline"]["deadline_time"]))
    is_late = run["start_date"] is None or datetime.fromisoformat(run["start_date"]) > deadline
    if is_late or (run["state"] == "running" and _awaited(run)):
        _alert(run, level, mail_to, f"had not started by {by}")


def still_running(context: Mapping[str, Any], level: str, mail_to: list[str], minutes: int) -> None:
    """Airflow also calls this for a run that failed in good time. A backfill's runs queue for long on purpose."""
    run = context["dag_run"]
    if run["state"] in ("queued", "running") and run["run_type"] != "backfill" and not asks_for_dry_run(run["conf"]):
        _alert(run, level, mail_to, f"has taken more than {minutes} minutes")


def _awaited(run: ApiRun) -> list[str]:
    folder = RunFolder.of(configured_store(), run["dag_id"], run["dag_run_id"])
    return [notice.read_text() for notice in folder.waiting.files().values()]


def _alert(run: ApiRun, level: str, mail_to: list[str], what: str) -> None:
    lines = [f"The run {run['dag_run_id']} is {run['state']}.", *_awaited(run)]
    body = "\n\n".join([*lines, run_link(run["dag_id"], run["dag_run_id"])])
    send_alert(mail_to, f"[{level}] {run['dag_id']} {what}", body)


def _first_failure(level: str, mail_to: list[str], context: Context) -> None:
    task = context["ti"]
    if task.try_number == 1 and not asks_for_dry_run(context["dag_run"].conf):
        subject = f"[{level}] {task.dag_id}: {task.task_id} failed, and will be tried again"
        send_alert(mail_to, subject, task_failure(context))
