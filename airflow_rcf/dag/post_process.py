"""The post-process tasks that start another DAG or a LUSID workflow."""

import hashlib
import json
from pathlib import Path
from typing import Any, NoReturn

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowRuntimeError, AirflowSkipException, DagRunTriggerException

from airflow_rcf.dag.dag_ids import list_definitions
from airflow_rcf.dag.form import RunRequest
from airflow_rcf.dag.operators import DataflowOperator, as_airflow_errors
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.run import Run
from airflow_rcf.reporting.report import read_report
from airflow_rcf.runs.start import FOLLOWED_KINDS
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.workflow_task import start_workflow
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.names import fold, fold_key, slug
from airflow_rcf.settings.tokens import Tokens


def start_dag(dag_id: str, run_id: str, conf: dict[str, Any]) -> NoReturn:
    """Ends the task. Asking again for the same run starts no second one."""
    raise DagRunTriggerException(
        trigger_dag_id=dag_id,
        dag_run_id=run_id,
        conf=conf,
        reset_dag_run=False,
        skip_when_already_exists=True,
        wait_for_completion=False,
        allowed_states=[],
        failed_states=[],
        poke_interval=0,
        deferrable=False,
    )


class PostProcessOperator(DataflowOperator):
    """`number` is its place among the `postProcessTasks`, and `root` the folder in which a target is looked for."""

    def __init__(self, *, number: int, root: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.number, self.root = number, root

    def execute(self, context: Context) -> None:
        with as_airflow_errors():
            run = self.resume(context)
            if run.start.options.is_dry:
                raise AirflowSkipException("A dry run starts nothing.")
            if run.start.options.kind not in FOLLOWED_KINDS:
                raise AirflowSkipException("An undo or a history search starts nothing.")
            dataflow = load_dataflow(Path(self.definition), run.start.documents)
            if dataflow.instance.post_process_tasks != load_dataflow(Path(self.definition)).instance.post_process_tasks:
                raise Stop("The postProcessTasks were changed during this run. Clear the whole run to start again.")
            if dataflow.instance.post_process_tasks[self.number].action == "RunIntegration":
                self._chain(dataflow, run, context)
            start_workflow(dataflow, self.number, run.start.dates, read_report(run.folder))

    def _chain(self, dataflow: Dataflow, run: Run, context: Context) -> NoReturn:
        task, chain = dataflow.instance.post_process_tasks[self.number], [*self._earlier(context), self.dag_id]
        target = self._dag_id_of(task.target_instance or "")
        if target in chain:
            raise Stop(f"{task.place('target_instance')}: {' > '.join([*chain, target])} would go round for ever.")
        try:
            context["ti"].get_dag(target)
        except AirflowRuntimeError as error:
            raise Stop(f'{task.place("target_instance")}: Airflow has no DAG "{target}". {error}') from None
        given = json.loads(json.dumps(task.parameters or {}, default=str))
        conf = Tokens(run.start.dates).fill_all(given, reveal=False, warn=self.log.warning)
        if not {"rundate", "filedate"} & set(map(fold_key, conf)):
            conf["run_date"] = str(run.start.dates.run_date)
        conf |= {"chained_from": chain, "for_backfill": run.start.options.is_backfill}
        origin = repr([run.folder.key, self.number, context["dag_run"].clear_number]).encode()
        start_dag(target, f"chained__{self.dag_id}__{hashlib.sha256(origin).hexdigest()[:12]}", conf)

    def _earlier(self, context: Context) -> list[str]:
        """Read alone, since the run may have failed for the rest of its configuration."""
        return RunRequest.of({"chained_from": (context["dag_run"].conf or {}).get("chained_from")}).chained_from

    def _dag_id_of(self, target: str) -> str:
        files = list_definitions(Path(self.root))
        named = (one.dag_id for one in files if fold(one.instance_id) == fold(target) or one.dag_id == slug(target))
        return next(named, target)
