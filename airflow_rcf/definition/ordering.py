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
        eager = (
            step
            for step in ready
            if not step.processor.is_sink and not _changed_by(step, waiting[: waiting.index(step)])
        )
        ordered.append(chosen := next(eager, ready[0]))
        waiting.remove(chosen)
    return ordered


def set_waits(steps: list[Step]) -> None:
    """Number the steps of all tasks. A sink, and a task's first step, wait for everything before them."""
    ancestors: dict[str, set[str]] = {}
    for at, step in enumerate(steps):
        earlier, fed_by = steps[:at], list(dict.fromkeys(link.step for link in step.inputs))
        begins_task = not any(other.key in fed_by and other.task == step.task for other in earlier)
        others = [other for other in earlier if step.processor.is_sink or (begins_task and other.task != step.task)]
        step.number, step.after = at + 1, fed_by
        known = ancestors[step.key] = set(fed_by).union(*(ancestors[key] for key in fed_by))
        for other in sorted({*others, *_changed_by(step, earlier)}, key=lambda other: -other.number):
            if other.key not in known:
                step.after.append(other.key)
                known |= {other.key, *ancestors[other.key]}


def _changed_by(step: Step, others: list[Step]) -> list[Step]:
    """The sinks that change what this step looks up."""
    subject = step.processor.subject
    return [other for other in others if subject and other.processor.is_sink and other.processor.subject == subject]


def _cycle(steps: list[Step]) -> list[Step]:
    """Without the steps that merely follow it."""
    read = {link.step for step in steps for link in step.inputs}
    rest = [step for step in steps if step.key in read]
    return steps if len(rest) == len(steps) else _cycle(rest)
