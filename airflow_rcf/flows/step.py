"""A processor in its place in a dataflow."""

from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_rcf.flows.downstream import Demands
from airflow_rcf.flows.processor import Processor
from airflow_rcf.records.parts import NeededFields
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import Place
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.tokens import Tokens


class Link(NamedTuple):
    step: str
    port: str


@dataclass(eq=False)
class Step:
    key: str
    """`<task>.<name>`, as an Airflow task id."""
    task: str
    name: str
    processor: Processor
    """With sample values for its tokens. `settled` gives the real ones."""
    config: Placed
    place: Place
    persists: bool = False
    max_errors: int | None = None
    """Its task's own limit."""
    flow_names: dict[str, str] = field(default_factory=dict)
    inputs: list[Link] = field(default_factory=list)
    sort_key: str | None = None

    number: int = 0
    """Its place, from 1, in the run's one order."""
    after: list[str] = field(default_factory=list)
    """The steps that it waits for."""
    feeders: set[str] = field(default_factory=set)
    """The steps whose records reach it, however far back."""
    hints: dict[str, str] = field(default_factory=dict)
    """What the processors that feed it offer as defaults."""
    demands: Demands = field(default_factory=Demands)
    """Those of the processors that its records go on to."""

    read_ports: set[str] = field(default_factory=set)
    input_needs: NeededFields = None
    output_needs: dict[str, NeededFields] = field(default_factory=dict)
    """For each output that is read or persisted, the fields that matter from there on."""
    required: list[str] = field(default_factory=list)
    """For a source: the fields that nothing else can supply."""
    wanted: list[str] = field(default_factory=list)
    """For a source: the fields that may come from it or from elsewhere."""
    is_read_whole: bool = False
    """For a source: whether something reads every field."""
    unsure: list[str] = field(default_factory=list)
    """Fields that it reads, of which only the data can tell whether one of its `suppliers` has them."""
    suppliers: list[str] = field(default_factory=list)

    def resolve_tokens(self, tokens: Tokens) -> Processor:
        return type(self.processor).of(self.config, tokens).adopt(self.hints, Validation(tokens))
