"""What follows a run."""

from typing import Any, Literal

from airflow_rcf.books.limits import Code
from airflow_rcf.processors.notification import MailSettings
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import Text

Result = Literal[
    "dataflow", "status", "message", "runDate", "fileDate", "read", "loaded", "skipped", "failed", "pending"
]


class WorkflowParameters(Settings):
    """The task that `RunWorkflow` creates."""

    label = "RunWorkflow"

    task_definition_scope: Code = setting("The task definition's scope.", also=("scope",))
    task_definition_code: Code = setting("The task definition's code.", also=("code",))
    trigger: str | None = setting("A trigger to fire as the task is created.", None)
    fields: dict[str, Text] = setting("Constants, by the task's field.", {})
    result_fields: dict[str, Result] = setting("What to tell of the run, by the task's field.", {})


class PostProcessTask(Settings):
    """Something to do when a run ends."""

    label = "A post-process task"

    action: Literal["RunIntegration", "RunWorkflow", "TriggerEmail"] = setting("What to do.", published=True)
    trigger_on: Literal["OnSuccess", "OnFailure", "Always"] = setting("After which runs.", published=True)
    target_instance: str | None = setting(
        "For `RunIntegration`: a definition's `id` or name, or any DAG's id.", None, published=True, tokens="none"
    )
    parameters: Any = setting(
        "The chained run's configuration, the workflow task, or the mail.", None, published=True, tokens="none"
    )

    def check(self, validation: Validation) -> None:
        parameters, place = self.parameters or {}, self.place("parameters")
        if self.action != "RunIntegration":
            (MailSettings if self.action == "TriggerEmail" else WorkflowParameters).load(parameters, validation, place)
            return
        self.require(validation, "for RunIntegration", "target_instance")
        if not isinstance(parameters, dict):
            validation.error(place, '"parameters" must be a JSON object.')
