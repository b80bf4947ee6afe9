"""The one order in which a run takes its steps, and what each must wait for."""

from airflow_rcf.flows.step import Step
from airflow_rcf.settings.model import Validation


def put_in_order(steps: list[Step], validation: Validation) -> list[Step]:
    """One task's steps, with sinks as late as they can be, so that nothing is written before all is checked."""
    waiting, ordered = list(steps), []
    while waiting:
        keys = {step.key for step in waiting}
        ready = [step for step in waiting if not any(link.step in keys for link in step.inputs)]
        if not ready:
            cycle = _cycle(waiting)
            validation.error(cycle[0].place, f"The flows of {', '.join(step.name for step in cycle)} form a cycle.")
            return steps
        eager = (step for step in ready if not step.is_sink and not _changed_by(step, waiting[: waiting.index(step)]))
        chosen = next(eager, ready[0])
        ordered.append(chosen)
        waiting.remove(chosen)
    return ordered


def set_waits(steps: list[Step]) -> None:
    """Number the steps of all tasks, and say what feeds each and what it must wait for."""
    by_key = {step.key: step for step in steps}
    for at, step in enumerate(steps):
        step.number = at + 1
        fed_by = [by_key[key] for key in dict.fromkeys(link.step for link in step.inputs)]
        for feeder in fed_by:
            step.feeders |= {feeder.key} if feeder.is_source else {feeder.key, *feeder.feeders}
            _wait_for(step, feeder)
        for other in reversed(_must_follow(step, fed_by, steps[:at])):
            if other.key not in step.ancestors:
                _wait_for(step, other)


def _wait_for(step: Step, other: Step) -> None:
    step.after.append(other.key)
    step.ancestors |= {other.key, *other.ancestors}


def _must_follow(step: Step, fed_by: list[Step], earlier: list[Step]) -> list[Step]:
    """A sink follows everything before it, a task's first step all earlier tasks, and a look-up what changes it."""
    if step.is_sink:
        return earlier
    begins_task = not any(feeder.task == step.task for feeder in fed_by)
    changers = _changed_by(step, earlier)
    return [other for other in earlier if other in changers or (begins_task and other.task != step.task)]


def _changed_by(step: Step, others: list[Step]) -> list[Step]:
    """The sinks that change what this step looks up."""
    subject = step.processor.subject
    return [other for other in others if subject and other.is_sink and other.processor.subject == subject]


def _cycle(steps: list[Step]) -> list[Step]:
    """Without the steps that merely follow it."""
    read = {link.step for step in steps for link in step.inputs}
    rest = [step for step in steps if step.key in read]
    return steps if len(rest) == len(steps) else _cycle(rest)
