"""What whoever triggers a run may ask for."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any

from airflow.sdk import Context, Param
from msgspec.structs import replace
from pydantic import Field

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.find import latest_real_run, run_with_id
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Place, Stop, nearest
from airflow_rcf.settings.keys import keys_of, setting
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import fold, fold_key
from airflow_rcf.store.base import Store

Day = Annotated[date, Field(ge=date(1900, 1, 1), lt=date(3000, 1, 1))]
_DATE = {"type": ["null", "string"], "format": "date"}
_REMEDY = {"type": ["null", "string"], "section": "Approve, undo or search, in place of a load"}
_INPUTS: dict[str, dict[str, Any]] = {
    "run_date": _DATE,
    "file_date": _DATE,
    "row_limit": {"type": ["null", "integer"], "minimum": 1},
    "force": {"type": "boolean"},
    "dry_run": {"type": "boolean"},
    "replay": {"type": ["null", "string"], "format": "multiline"},
    "reason": {"type": ["null", "string"]},
    "approve": _REMEDY,
    "portfolio": _REMEDY,
    "undo": _REMEDY,
    "history": _REMEDY,
}


class RunRequest(Settings):
    """A run's configuration. Keys ignore case and word breaks, so that `dryRun` is never taken for a real run."""

    label = "A run's configuration"

    run_date: Day | None = setting("The close of business to load.", None)
    file_date: Day | None = setting("The day of the run. Either date follows from the other.", None)
    row_limit: int | None = setting("Read at most this many records from each source.", None, ge=1)
    force: bool = setting("Write what the rules would hold or skip.", False)
    dry_run: bool = setting("Write nothing, and report what would change.", False, also=("dry",))
    replay: str | None = setting("Paste a run's file of failed records here, once mended.", None, tokens="none")
    reason: str | None = setting("Why, for the journal. An approval or an undo needs one.", None, tokens="none")
    approve: str | None = setting("Apply the held changes of this run: a run id, or latest.", None, tokens="none")
    portfolio: str | None = setting("Approve only this portfolio's changes, as SCOPE/CODE.", None, tokens="none")
    undo: str | None = setting("Put back what this run changed: a run id, or latest.", None, tokens="none")
    history: str | None = setting(
        "List every change to a portfolio, transaction id or identifier.", None, tokens="none"
    )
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
            if given.keys() & {"approve", "undo", "history"}:
                raise Stop("A backfill cannot approve, undo or search. Trigger a single run for that.")
            given["for_backfill"] = True
        for name in ("approve", "portfolio", "undo", "history"):
            if name in given and not str(given[name]).strip():
                raise Stop(f'The run was given only spaces for "{name}". Fill it in, or empty it.')
        return cls.of(given, place=Place("conf", 1))

    def dates(self, dataflow: Dataflow, context: Context) -> Dates:
        """From the run and never the clock, so that a retry, a clear and a backfill agree."""
        dag_run = context["dag_run"]
        return dataflow.dates(dag_run.logical_date or dag_run.run_after, self.run_date, self.file_date)

    def options(self, context: Context) -> Options:
        """With the run to approve or undo as it was typed. `with_target` finds it."""
        return Options(
            approve=self.approve,
            portfolio=self.portfolio and self.portfolio.strip(),
            undo=self.undo,
            history=(self.history or "").split(),
            user=context["dag_run"].triggering_user_name,
            reason=self.reason,
            row_limit=self.row_limit,
            force=self.force,
            is_backfill=self.for_backfill,
            is_dry=self.dry_run,
            replay=self.replay,
            overrides={key: value for key, value in (context["dag_run"].conf or {}).items() if ":" in key},
        )


def with_target(options: Options, store: Store, context: Context) -> Options:
    """The options, with the folder of the run to approve or undo in place of what was typed."""
    name, dag_id = (options.approve or options.undo or "").strip(), context["dag"].dag_id
    if not name:
        return options
    if fold(name) == "latest":
        # As it was when this run was triggered, however long it queues and whenever it is cleared.
        target = latest_real_run(store, dag_id, not options.approve, before=context["dag_run"].run_after)
    else:
        target = run_with_id(store, name, dag_id)
    return replace(options, approve=target.key) if options.approve else replace(options, undo=target.key)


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
