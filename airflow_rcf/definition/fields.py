"""Works out, without data, where each field comes from and how long it is needed."""

from dataclasses import dataclass, field, replace

from airflow_rcf.flows.step import Link, Step
from airflow_rcf.records.parts import NeededFields
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold


@dataclass(frozen=True)
class _Supply:
    """What is known of a flow's fields. Names are folded."""

    suppliers: frozenset[Step] = frozenset()
    """The sources behind it, and the steps that add fields of their own choosing."""
    surely: frozenset[str] = frozenset()
    maybe: frozenset[str] = frozenset()
    gone: dict[str, str] = field(default_factory=dict)
    """Each field that was renamed, and how."""


def trace_fields(steps: list[Step], validation: Validation) -> None:
    by_key = {step.key: step for step in steps}
    supplies: dict[str, _Supply] = {}
    for step in steps:
        for key, port in step.inputs:
            by_key[key].read_ports.add(port)
        supply = _joined([supplies[link.step] for link in step.inputs])
        _attribute_reads(step, supply, validation)
        supplies[step.key] = supply = _after(step, supply)
        if step.persists and not step.is_sink:
            for supplier in supply.suppliers:
                supplier.source_fields.is_read_whole = True
    _set_needs(steps)


def _reads(step: Step) -> list[str]:
    names = [*step.field_use.reads, step.sort_key] if step.sort_key else step.field_use.reads
    return list(dict.fromkeys(map(str, names)))


def _joined(supplies: list[_Supply]) -> _Supply:
    if not supplies:
        return _Supply()
    return _Supply(
        frozenset().union(*(supply.suppliers for supply in supplies)),
        frozenset.intersection(*(supply.surely for supply in supplies)),
        frozenset().union(*(supply.maybe for supply in supplies)),
        {name: how for name, how in supplies[0].gone.items() if all(name in supply.gone for supply in supplies)},
    )


def _attribute_reads(step: Step, supply: _Supply, validation: Validation) -> None:
    step.suppliers = [supplier.key for supplier in supply.suppliers]
    for supplier in supply.suppliers:
        supplier.source_fields.is_read_whole |= step.field_use.reads_all
    for name in _reads(step):
        if fold(name) in supply.gone:
            validation.error(step.place, f'{step.name} reads "{name}", which {supply.gone[fold(name)]}.')
        elif fold(name) not in supply.surely:
            is_certain = len(supply.suppliers) == 1 and fold(name) not in supply.maybe
            for supplier in supply.suppliers:
                listed = supplier.source_fields.required if is_certain else supplier.source_fields.wanted
                if name not in listed:
                    listed.append(name)
            if fold(name) not in supply.maybe:
                step.unverified_reads.append(name)


def _after(step: Step, supply: _Supply) -> _Supply:
    processor, use = step.processor, step.field_use
    if step.is_source:
        return _Supply(frozenset([step]))
    written = frozenset(map(fold, use.writes))
    offered = written | set(map(fold, use.may_write))
    supply = replace(supply, maybe=supply.maybe | offered)
    gone = {name: how for name, how in supply.gone.items() if name not in offered}
    if use.writes_unknown:
        return replace(supply, suppliers=supply.suppliers | {step}, surely=supply.surely | written, gone={})
    if processor.pass_through_unmatched and processor.record_type_filter:
        return replace(supply, gone=gone)
    gone |= {fold(old): f'{step.name} has renamed to "{new}"' for old, new in use.renames.items()}
    return replace(supply, surely=supply.surely | written, gone=gone)


def _set_needs(steps: list[Step]) -> None:
    needs: dict[Link, NeededFields] = {}
    for step in reversed(steps):
        for port in step.processor.ports:
            if Link(step.key, port) in needs:
                step.output_needs[port] = needs[Link(step.key, port)]
        if step.persists:
            step.output_needs[step.processor.ports[0]] = None
        step.input_needs = None if step.field_use.reads_all else frozenset(map(fold, _reads(step)))
        if not step.is_source:
            for later in step.output_needs.values():
                step.input_needs = _union(step.input_needs, later)
        for link in step.inputs:
            needs[link] = _union(needs.get(link, frozenset()), step.input_needs)


def _union(one: NeededFields, other: NeededFields) -> NeededFields:
    return None if one is None or other is None else one | other
