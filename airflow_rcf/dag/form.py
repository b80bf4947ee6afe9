"""What whoever triggers a run may ask for."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any

from airflow.sdk import Context, Param
from pydantic import Field

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.runs.start import Options
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Place, Stop, nearest
from airflow_rcf.settings.keys import keys_of, setting
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import fold_key

Day = Annotated[date, Field(ge=date(1900, 1, 1), lt=date(3000, 1, 1))]
_DATE = {"type": ["null", "string"], "format": "date"}
_INPUTS: dict[str, dict[str, Any]] = {
    "run_date": _DATE,
    "file_date": _DATE,
    "row_limit": {"type": ["null", "integer"], "minimum": 1},
    "force": {"type": "boolean"},
    "dry_run": {"type": "boolean"},
    "replay": {"type": ["null", "string"], "format": "multiline"},
}


class RunRequest(Settings):
    """A run's configuration. Keys ignore case and word breaks, so that `dryRun` is never taken for a real run."""

    label = "A run's configuration"

    run_date: Day | None = setting("The close of business to load.", None)
    file_date: Day | None = setting("The day of the run. Either date follows from the other.", None)
    row_limit: int | None = setting("Read at most this many records from each source.", None, ge=1)
    force: bool = setting("Write over later runs, or load an old file again.", False)
    dry_run: bool = setting("Write nothing, and report what would change.", False, also=("dry",))
    replay: str | None = setting("Paste a run's file of failed records here, once mended.", None, tokens="none")
    chained_from: list[str] = setting("The DAGs that led to this run, in order.", [], tokens="none")
    for_backfill: bool = setting("Guard it as a backfill: one led to it, or its files came late.", False)

    @classmethod
    def of_run(cls, context: Context) -> "RunRequest":
        params, given = context["params"], {}
        for key, value in [*params.items(), *(context["dag_run"].conf or {}).items()]:
            if known := keys_of(cls).get(fold_key(key)):
                if value is not None and value is not False and value != "":
                    given[known.name] = value
            elif ":" not in key and key not in context["dag"].params and (near := nearest(key, _INPUTS, cutoff=0.75)):
                raise Stop(f'The run was given "{key}", which means nothing here. Did you mean "{near[0]}"?')
        if context["dag_run"].run_type == "backfill":
            if given.keys() & {"run_date", "file_date", "replay"}:
                raise Stop("Each run of a backfill has its own dates. Leave the dates and the replay empty.")
            given["for_backfill"] = True
        return cls.of(given, place=Place("conf", 1))

    def dates(self, dataflow: Dataflow, context: Context) -> Dates:
        """From the run and never the clock, so that a retry, a clear and a backfill agree."""
        dag_run = context["dag_run"]
        return dataflow.dates(dag_run.logical_date or dag_run.run_after, self.run_date, self.file_date)

    def options(self, context: Context) -> Options:
        return Options(
            row_limit=self.row_limit,
            force=self.force,
            is_backfill=self.for_backfill,
            is_dry=self.dry_run,
            replay=self.replay,
            overrides={key: value for key, value in (context["dag_run"].conf or {}).items() if ":" in key},
        )


def asks_for_dry_run(conf: Mapping[str, Any] | None) -> bool:
    """For when the rest of the configuration may not be readable."""
    given = (str(value).lower() for key, value in (conf or {}).items() if _is_dry_key(key))
    return any(value not in ("none", "", "false", "f", "no", "n", "off", "0") for value in given)


def _is_dry_key(key: str) -> bool:
    known = keys_of(RunRequest).get(fold_key(key))
    return known is not None and known.name == "dry_run"


def form() -> dict[str, Param]:
    fields = RunRequest.model_fields
    return {
        name: Param(fields[name].default, fields[name].description, title=name.replace("_", " ").capitalize(), **schema)
        for name, schema in _INPUTS.items()
    }
