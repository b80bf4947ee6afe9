"""Runs an action, unless this is a dry run or a replay has no use for it."""

from airflow_rcf.flows.action import Action
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.context import SinkContext


def run_action(action: Action, attempt: Attempt) -> None:
    ctx = SinkContext(attempt)
    if _fetched_for_replayed_run(attempt):
        ctx.note(f"{ctx.name} is not repeated in a replay.")
    elif ctx.options.is_dry:
        ctx.note(f"{ctx.name} does nothing in a dry run. Later steps see its destination as it is now.")
    else:
        action.act(ctx, attempt.write_lock())
    if ctx.needed_ports:
        for records in ctx.input.batches():
            attempt.emit(records)


def _fetched_for_replayed_run(attempt: Attempt) -> bool:
    """Whether the step has already done its part for a later source, whose records the replay takes as they were."""
    run, step = attempt.run, attempt.step
    if not run.replay or step.inputs or not run.replay.finished(step.key):
        return False
    return any(later.is_source for later in run.steps[step.number :])
