"""The DAG that stands in for a definition that does not load, so that it is seen and hides no other."""

from contextlib import suppress
from typing import Any

from airflow.sdk import DAG, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from airflow_rcf.dag.building import TAG, timetable_of
from airflow_rcf.dag.dag_ids import DefinitionFile
from airflow_rcf.dag.mail import run_link
from airflow_rcf.dag.pages import verbatim
from airflow_rcf.definition.documents import Documents, member
from airflow_rcf.definition.entries import Instance, RunSettings
from airflow_rcf.definition.parse import read_instance
from airflow_rcf.notifications.dispatch import send_alert
from airflow_rcf.settings.errors import Place
from airflow_rcf.settings.model import Validation

_LONGEST_DESCRIPTION = 1000


class BrokenDefinitionOperator(BaseOperator):
    def __init__(self, *, faults: str, mail_to: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.faults, self.mail_to = faults, mail_to

    def execute(self, context: Context) -> None:
        body = f"Nothing was loaded.\n\n{self.faults}\n\n{run_link(self.dag_id, context['run_id'])}"
        send_alert(self.mail_to, f"{self.dag_id}: its definition does not load", body)
        raise AirflowFailException(self.faults)


def broken_dag(file: DefinitionFile, faults: str) -> DAG:
    """It keeps the id, triggers and recipients where they can be read, so a feed that is due fails aloud."""
    instance, details = _salvage(file)
    dag = DAG(
        file.dag_id,
        dag_display_name=f"BROKEN: {instance.name or file.path.name}",
        description=faults[:_LONGEST_DESCRIPTION],
        doc_md=f"This definition does not load:\n\n{verbatim([faults])}",
        schedule=timetable_of(instance, details),
        catchup=False,
        max_active_runs=1,
        tags={TAG, "broken"},
    )
    BrokenDefinitionOperator(task_id="explain", faults=faults, mail_to=details.mail_to, dag=dag)
    return dag


def _salvage(file: DefinitionFile) -> tuple[Instance, RunSettings]:
    instance = details = None
    with suppress(Exception):  # whatever broke the definition may break this too
        raw = Documents(file.path.parent).read(file.path.name)
        instance, raw_details = read_instance(raw, Validation(), Place(str(file.path), 1))
        details = RunSettings.load(raw_details, Validation())
        instance = instance or Instance.load({key: member(raw, key) for key in ("enabled", "triggers")}, Validation())
    # A stand-in that caught up would use up every missed tick.
    return (instance or Instance()).model_copy(update={"catch_up": False}), details or RunSettings()
