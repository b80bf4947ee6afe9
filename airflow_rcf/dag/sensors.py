"""Tasks that wait for files. Between looks they hold no worker, and they need no triggerer."""

from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowRescheduleException

from airflow_rcf.dag.mail import task_failure
from airflow_rcf.dag.operators import DataflowOperator, as_airflow_errors
from airflow_rcf.dag.post_process import start_dag
from airflow_rcf.notifications.dispatch import send_alert
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.store.configured import configured_store
from airflow_rcf.triggers.waiting import has_arrived
from airflow_rcf.triggers.watch import FileWatcher

SUFFIX = ".wait"


class _Sensor(BaseSensorOperator, DataflowOperator):
    """Keeps its own time: Airflow's timeout would fail the task without saying which file never came."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(mode="reschedule", **kwargs)

    def execute(self, context: Context) -> None:
        if not self.poke(context):
            later = datetime.now(UTC) + timedelta(seconds=self.poke_interval)
            raise AirflowRescheduleException(later)  # type: ignore[no-untyped-call]


class FileArrivalSensor(_Sensor):
    """Waits for the marker or the data of the step whose task id it extends."""

    @as_airflow_errors()
    def poke(self, context: Context) -> bool:
        run, now = self.resume_unchanged(context), datetime.now(UTC)
        if not run.start.options.reads_sources:
            return True
        began, patience = context["ti"].get_first_reschedule_date(context) or now, timedelta(seconds=self.timeout)
        ticks = load_dataflow(Path(self.definition), run.start.documents).ticks
        is_long_past = all(run.start.dates.file_date < clock.day_of(began - patience) for clock in ticks.clocks)
        is_last_look = is_long_past or run.start.options.is_dry or now >= began + patience
        return has_arrived(run, run.step(self.task_id.removesuffix(SUFFIX)), is_last_look)


class DeliverySensor(_Sensor):
    """A File trigger. It starts a run when a day's files include one that no earlier delivery had."""

    def __init__(self, *, mail_to: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.on_failure_callback = [*self.on_failure_callback, partial(_mail_failure, mail_to)]

    def poke(self, context: Context) -> bool:
        dataflow, task = load_dataflow(Path(self.definition)), context["ti"]
        if task.get_dag(dataflow.id).is_paused:
            return False
        today = datetime.now(dataflow.instance.triggers_of("File")[0].time_zone).date()
        watcher = FileWatcher(dataflow, configured_store(), today)
        for delivery in watcher.new_deliveries():
            # A delivery counts as seen only once its run exists, so a crash in between loses none.
            if not task.get_dr_count(dag_id=dataflow.id, run_ids=[delivery.run_id]):
                # As in a backfill, nothing that has no date of its own may be stamped with an earlier day's.
                conf = {"file_date": str(delivery.file_date), "for_backfill": delivery.is_late}
                start_dag(dataflow.id, delivery.run_id, conf)
            watcher.remember(delivery)
        return False


def _mail_failure(mail_to: list[str], context: Context) -> None:
    send_alert(mail_to, f"{context['ti'].dag_id} cannot look for files, so no run will start", task_failure(context))
