"""The task that a file spec becomes, as the JSON of an ordinary definition."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic.alias_generators import to_camel

from airflow_rcf.definition.documents import member
from airflow_rcf.record_capture.checks import Check, failing_rules, skipping_rules
from airflow_rcf.record_capture.control import FileControlSpec
from airflow_rcf.record_capture.load_controls import LoadControl, PropertySpec
from airflow_rcf.record_capture.mapping import Mapping
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import fold

Config = dict[str, Any]
_MAP_NAMED = re.compile(r"(?i)\bInMap(?:Keys|Values)\s+([\w.]+)")


def placed(origin: Settings, config: Config) -> Placed:
    """Without what is unset. Any fault in it is put down to the line of `origin`."""
    return Placed({key: value for key, value in config.items() if value not in (None, [])}, origin.place())


def policy_of(control: LoadControl, policy: type[Settings]) -> Config:
    """What a load control tells the rules, in the keys of its sink. Defaults are left out."""
    values = {name: getattr(control, name) for name in policy.model_fields}
    return {to_camel(name): value for name, value in values.items() if value != policy.model_fields[name].default}


@dataclass
class Task:
    name: str
    origin: Settings
    max_errors: int | None = None
    processors: list[Placed] = field(default_factory=list)

    def add(self, type: str, name: str, reads: str | list[str], origin: Settings, config: Config) -> str:
        """Gives the flow of the processor's first output, which has the processor's name."""
        inputs = [reads] if isinstance(reads, str) else reads
        for flow in inputs:
            self._name_output(flow)
        entry = {"processorType": type, "name": name, "inputFlows": inputs, "config": placed(origin, config)}
        self.processors.append(placed(origin, entry))
        return name

    def export(self, flow: str) -> str:
        """What a later task calls the flow."""
        self._name_output(flow)
        return f"{self.name}/{flow}"

    def _name_output(self, flow: str) -> None:
        """A flow is `<processor>`, or `<processor>.<output>`. Only those that are read are named."""
        writer, _, port = flow.partition(".")
        for entry in self.processors:
            if entry["name"] == writer:
                entry.setdefault("outputFlows", {})[port or "default"] = flow
                entry["config"] = entry.pop("config")

    @property
    def json(self) -> Placed:
        return placed(self.origin, {"name": self.name, "maxErrors": self.max_errors, "processors": self.processors})


class Load:
    """A spec and its mapping, as they are compiled into a task."""

    def __init__(self, spec: FileControlSpec, mapping: Mapping, task: Task) -> None:
        self.spec, self.mapping, self.task = spec, mapping, task
        self.sources = [*mapping.written("ValueSources"), *mapping.written("ConditionalValueSources")]
        self._copied: list[tuple[str, LoadControl, str]] = []

    def derive(self, name: str, origin: Settings, **source: Any) -> str:
        """Add a value source. A name with a space in it cannot be taken for one of the mapping's."""
        self.sources.append(placed(origin, {"name": name, **source}))
        return name

    def copy(self, name: str, control: LoadControl, source: str, date_formats: list[str]) -> None:
        """Give one of a load control's values another name too."""
        self._copied.append(
            (self.derive(name, control, valueSources=[source], dateFormats=date_formats), control, source)
        )

    def add(self, type: str, name: str, reads: str, origin: Settings, **config: Any) -> str:
        """With the value maps that its conditions name."""
        rules = config.get("rules", [])
        texts = [config.get("cancelWhen"), *(rule.get(key) for rule in rules for key in ("among", "when", "condition"))]
        named = {name.lower() for text in texts for name in _MAP_NAMED.findall(text or "")}
        maps = [one for one in self.mapping.written("ValueMaps") if str(member(one, "Name")).lower() in named]
        return self.task.add(type, name, reads, origin, {"valueMaps": maps} | config)

    def write(self, type: str, name: str, reads: str, control: LoadControl, **config: Any) -> None:
        self.add(type, name, reads, control, **config, dateFormats=control.date_formats, cutLabel=self.spec.cut_label)

    def check(self, name: str, flow: str, checks: list[Check], passed: Sequence[Check] = ()) -> str:
        """The rows that fail also leave by the flow `<name>.failed`."""
        if rules := failing_rules(checks):
            flow = self.add("DQCheck", name, flow, checks[0], rules=[placed(checks[0], rule) for rule in rules])
        if rules := skipping_rules(checks, passed):
            flow = self.add(
                "Filter", f"{name}-skip", flow, checks[0], rules=[placed(checks[0], rule) for rule in rules]
            )
        return flow

    def filter(self, name: str, flow: str, control: LoadControl) -> str:
        """A row that failed a DQ check may only seem to meet the filter, and its holding or group would go short."""
        return self.check(f"{name}-filter", flow, control.filter, self.mapping.dq_checks)

    def aggregate(self, name: str, flow: str, control: LoadControl, keys: Sequence[str] = ()) -> str:
        """`keys` are added to the aggregator's own. A copy of a value source is summed, or shared, as that is."""
        aggregator = control.aggregator
        if aggregator is None:
            return flow
        keys, sums = [*aggregator.key_value_sources, *keys], self.mapping.sums(control)
        config = {"keyFields": keys, "sumFields": sums + self._copies(control, sums)}
        return self.add(
            "Aggregate", f"{name}-aggregate", flow, aggregator, **config, sameFields=self._copies(control, keys)
        )

    def _copies(self, control: LoadControl, names: list[str]) -> list[str]:
        return [name for name, of, source in self._copied if of is control and fold(source) in map(fold, names)]


def property_mapping(property: PropertySpec, **changes: Any) -> Placed:
    mapping = {
        "key": property.lusid_property_name,
        "source": property.value_source_name,
        "dataType": property.lusid_property_data_type,
        "isPerpetual": property.is_perpetual,
        "effectiveFromSource": property.effective_from_name,
        "effectiveUntilSource": property.effective_until_name,
        "dateFormats": property.date_formats,
    }
    return placed(property, mapping | changes)
