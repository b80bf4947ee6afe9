"""A processor in its place in a dataflow."""

from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.upstream import Upstream
from airflow_rcf.records.parts import NeededFields
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import Place
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.tokens import Tokens


class Link(NamedTuple):
    step: str
    port: str


@dataclass
class SourceFields:
    """What later steps read of a source."""

    required: list[str] = field(default_factory=list)
    """The fields that nothing else can supply."""
    wanted: list[str] = field(default_factory=list)
    """The fields that may come from it or from elsewhere."""
    is_read_whole: bool = False


@dataclass(eq=False)
class Step:
    """A processor with its name, wiring and order. Each pass in `definition/` fills in one group of the fields."""

    # Wiring
    key: str
    """`<task>.<name>`, as an Airflow task id."""
    task: str
    name: str
    processor: Processor
    """With sample values for its tokens. `resolve_tokens` gives the real ones."""
    config: Placed
    place: Place
    persists: bool = False
    max_errors: int | None = None
    """Its task's own limit."""
    flow_names: dict[str, str] = field(default_factory=dict)
    inputs: list[Link] = field(default_factory=list)
    sort_key: str | None = None

    # Ordering
    number: int = 0
    """Its place, from 1, in the run's one order."""
    after: list[str] = field(default_factory=list)
    """The steps that it waits for."""
    ancestors: set[str] = field(default_factory=set)
    """Those, and the steps that they wait for, however far back."""
    feeders: set[str] = field(default_factory=set)
    """The steps whose records reach it, however far back."""

    # Propagation
    upstream: Upstream = field(default_factory=Upstream)
    downstream: Downstream = field(default_factory=Downstream)
    field_use: FieldUse = field(default_factory=lambda: FieldUse(reads=()))

    # Fields
    read_ports: set[str] = field(default_factory=set)
    input_needs: NeededFields = None
    output_needs: dict[str, NeededFields] = field(default_factory=dict)
    """For each port that is read or persisted, the fields that matter from there on."""
    source_fields: SourceFields = field(default_factory=SourceFields)
    unverified_reads: list[str] = field(default_factory=list)
    """Fields that it reads, of which only the data can tell whether one of its `suppliers` has them."""
    suppliers: list[str] = field(default_factory=list)

    @property
    def is_source(self) -> bool:
        return self.processor.role == "source"

    @property
    def is_sink(self) -> bool:
        return self.processor.role == "sink"

    @property
    def defers_failures(self) -> bool:
        """Whether it finds instruments for records that may yet prove to be cancels, which need none."""
        passes_on = self.upstream.has_only_leftovers and getattr(self.processor, "continue_after_sink", False)
        is_finder = self.processor.subject == "instruments" and (not self.is_sink or passes_on)
        return is_finder and self.downstream.has_later_cancels

    def resolve_tokens(self, tokens: Tokens) -> Processor:
        """The processor as it is for one run, with its dates and secrets filled in."""
        return type(self.processor).of(self.config, tokens).bind(self.upstream, Validation(tokens))
