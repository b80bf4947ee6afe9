"""Makes each task's processors into steps, and joins them by their flows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from airflow_rcf.definition.documents import member
from airflow_rcf.definition.entries import Flows, ProcessorEntry, TaskEntry
from airflow_rcf.flows.processor import PROCESSORS
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.step import Link, Step
from airflow_rcf.processors.merge import Merge
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import Place, quoted, suggest
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold, slug

_DAG_TASKS = ("start", "report")


@dataclass
class _Task:
    name: str
    entry: TaskEntry
    steps: list[Step] = field(default_factory=list)
    flows: dict[str, list[Link]] = field(default_factory=dict)
    """By folded name."""
    handed_over: list[Link] = field(default_factory=list)


class Wiring:
    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        self._tasks: dict[str, _Task] = {}
        self._steps: dict[str, Step] = {}
        self._entries: dict[Step, ProcessorEntry] = {}
        self._broken: set[Step] = set()
        self._counts: Counter[str] = Counter()

    def add_task(self, raw: Any, place: Place) -> list[Step]:
        """The task's steps, by `Sequence`."""
        entry = TaskEntry.load(raw, self._validation, place) or TaskEntry.model_construct(name=member(raw, "name"))
        task = _Task(str(entry.name or f"task-{len(self._tasks) + 1}"), entry)
        if any(fold(slug(other.name)) == fold(slug(task.name)) for other in self._tasks.values()):
            self._validation.error(entry.place("name"), f'There are two tasks named "{task.name}".')
        self._hand_over(task)
        listed = member(raw, "processors") or []
        loaded = [
            ProcessorEntry.load(one, self._validation, entry.place())
            for one in (listed if isinstance(listed, list) else [listed])
        ]
        numbered = [(at if one.sequence is None else one.sequence, one) for at, one in enumerate(loaded, 1) if one]
        for _, one in sorted(numbered, key=lambda pair: pair[0]):
            step = self._make_step(one, task)
            task.steps.append(step)
            self._name_outputs(step, task)
        self._tasks[fold(task.name)] = task
        if None in loaded:  # its flows are unknown, and would be reported as missing
            return []
        for before, step in zip([None, *task.steps], task.steps, strict=False):
            self._link(step, before, task)
        return task.steps

    def _hand_over(self, task: _Task) -> None:
        entry = task.entry
        if not entry.source_task_name:
            return
        source, place = self._tasks.get(fold(entry.source_task_name)), entry.place("source_task_name")
        task.handed_over = [_first_output(step) for step in source.steps if step.persists] if source else []
        task.flows[fold(entry.input_flow_name or entry.source_task_name)] = task.handed_over
        if source is None:
            hint = suggest(entry.source_task_name, [other.name for other in self._tasks.values()])
            self._validation.error(place, f'No earlier task is named "{entry.source_task_name}".{hint}')
        elif not task.handed_over:
            self._validation.error(
                place, f'The task "{source.name}" persists nothing. Give a processor the outputMode Persist.'
            )

    def _make_step(self, entry: ProcessorEntry, task: _Task) -> Step:
        kind, config = PROCESSORS.find(entry.processor_type), entry.config or Placed({}, entry.place())
        if kind is None:
            self._validation.error(entry.place("processor_type"), PROCESSORS.refusal(entry.processor_type))
        processor = kind.load(config, self._validation, entry.place("config")) if kind else None
        title = kind.title() if kind else entry.processor_type
        self._counts[title] += 1
        name, group = entry.name or f"{title}-{self._counts[title]}", slug(task.name)
        if group in _DAG_TASKS:
            group += "_task"
        key = f"{group}.{slug(name)}"
        if key in self._steps:
            self._validation.error(entry.place("name"), f'There are two processors named "{name}" in this task.')
        # One that could not be read is still wired, so that the faults in the wiring are found too.
        step = Step(key, task.name, name, processor or (kind or Merge).model_construct(), config, entry.place())
        step.persists, step.max_errors = entry.output_mode != "Stream", task.entry.max_errors
        self._steps[key], self._entries[step] = step, entry
        if processor is None:
            self._broken.add(step)
        return step

    def _name_outputs(self, step: Step, task: _Task) -> None:
        entry, ports = self._entries[step], step.processor.ports
        given, place = entry.output_flows, entry.place("output_flows")
        if isinstance(given, dict):
            named = [
                (ports[0] if fold(port) == "default" else fold(port), name) for port, name in given.items() if name
            ]
        else:
            named = [(ports[min(at, len(ports) - 1)], name) for at, name in enumerate(_names(given))]
        named += [
            (port, name) for port, name in step.processor.flow_names().items() if name and port not in dict(named)
        ]
        for port, name in named:
            if port not in ports and step not in self._broken:
                self._validation.error(place, f'{step.name} has no output "{port}". It has {quoted(ports)}.')
            if fold(name) in task.flows:
                self._validation.error(
                    place, f'The flow "{name}" is written twice. Give each its own name, and Merge them.'
                )
            task.flows[fold(name)], step.flow_names[port] = [Link(step.key, port)], name

    def _link(self, step: Step, before: Step | None, task: _Task) -> None:
        entry, takes = self._entries[step], step.processor.takes
        names, place = _names(entry.input_flows), entry.place("input_flows")
        if len(names) > 1 and takes != "many":
            self._validation.error(place, f"{step.name} reads one flow. Join {quoted(names)} with a Merge.")
        elif len({fold(name) for name in names}) < len(names):
            self._validation.error(place, f"{step.name} names one flow twice, which would double its records.")
        flows = [self._flow(name, task, place) for name in names]
        if not names and takes != "optional":
            flows = [[_first_output(before)] if before else task.handed_over]
            is_unfed = not before and not task.entry.source_task_name
            if is_unfed and takes != "any" and step not in self._broken:
                why = "Begin the task with Ingest, Query or Transfer, or give it a sourceTaskName."
                self._validation.error(entry.place(), f"{step.name} has nothing to read. {why}")
        if any(flow is task.handed_over for flow in flows):
            step.sort_key = task.entry.sort_key
        step.inputs = [link for flow in flows for link in flow if flow is task.handed_over or self._carries(link, step)]

    def _flow(self, name: str, task: _Task, place: Place) -> list[Link]:
        """`<task>/<flow>` names a flow of an earlier task."""
        owner, _, flow = name.rpartition("/")
        earlier = self._tasks[fold(owner)].flows.get(fold(flow)) if fold(owner) in self._tasks else None
        found = task.flows.get(fold(name), earlier)
        if found is None:
            known = [name for step in task.steps for name in step.flow_names.values()]
            self._validation.error(place, f'No processor writes the flow "{name}".{suggest(name, known)}')
        return found or []

    def _carries(self, link: Link, reader: Step) -> bool:
        writer = self._steps[link.step]
        processor, mode = writer.processor, self._entries[writer].output_mode
        if mode == "Persist" and link == _first_output(writer):
            why = "its outputMode is Persist. Use PersistAndContinue"
        elif isinstance(processor, Sink) and not _passes_on(processor) and mode == "Stream":
            why = "it is a sink. Set its continueAfterSink"
        else:
            return True
        if reader.processor.takes != "any":
            self._validation.warn(reader.place, f"{reader.name} gets no records from {writer.name}: {why}.")
        return False


def _passes_on(sink: Sink) -> bool:
    return sink.continue_after_sink or (sink.pass_through_unmatched and bool(sink.record_type_filter))


def _first_output(step: Step) -> Link:
    return Link(step.key, step.processor.ports[0])


def _names(flows: Flows) -> list[str]:
    names = [flows] if isinstance(flows, str) else flows.values() if isinstance(flows, dict) else flows
    return [name for name in names if name]
