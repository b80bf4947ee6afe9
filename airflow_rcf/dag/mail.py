"""Mail that does not depend on a worker staying alive."""

from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from airflow.sdk import Context, conf

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.notifications.dispatch import notify_after_failure, notify_without_run
from airflow_rcf.notifications.summary import RunSummary
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.start import resume_run
from airflow_rcf.settings.secrets import redact
from airflow_rcf.store.configured import configured_store


def mail_callbacks(dataflow: Dataflow) -> dict[str, Any]:
    """Keyword arguments for `DAG`. The DAG processor calls this one even when a task was killed, unlike a task's."""
    return {"on_failure_callback": [partial(_mail_failure, dataflow)]}


def run_link(dag_id: str, run_id: str) -> str:
    base = conf.get("api", "base_url", fallback="") or "http://localhost:8080"
    return f"{base.rstrip('/')}/dags/{quote(dag_id)}/runs/{quote(run_id, safe='')}"


def task_failure(context: Context) -> str:
    """The body of a mail from a task's own callback."""
    return f"{context.get('exception')}\n\n{run_link(context['ti'].dag_id, context['ti'].run_id)}"


def _mail_failure(dataflow: Dataflow, context: Context) -> None:
    dag_id, run_id, task = context["dag"].dag_id, context["run_id"], context.get("ti")
    link, reason = run_link(dag_id, run_id), context.get("reason")
    failure = (
        f"The task {task.task_id} failed."
        if task and reason == "task_failure"
        else f"Airflow failed the run: {reason}."
    )
    dag_run = context.get("dag_run")
    try:
        run = resume_run(RunFolder.of(configured_store(), dag_id, run_id), dataflow.documents.folder)
        notify_after_failure(run, link, failure, (dag_run.clear_number or 0) if dag_run else 0)
    except Exception as error:  # whatever is wrong with the store, the failure must be heard of
        dates = dataflow.dates((dag_run.logical_date or dag_run.run_after) if dag_run else datetime.now(UTC))
        message = f"{failure} There is no report, so see the tasks' logs, from start on. {redact(str(error))}"
        notify_without_run(dataflow, RunSummary(dataflow.id, dates, True, message, link))
