"""What every processor declares. What it does depends on its kind: `Source`, `RowProcessor`, `Sink` or `Action`."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.registry import Registry


class Processor(Settings):
    """A processor's settings, and what the engine must know of it before a run. Each declaration has a default."""

    role: ClassVar[Literal["source", "transform", "sink"]] = "transform"
    """Set by its kind. A source makes new records. A sink changes something outside the run, as late as it can."""
    takes: ClassVar[Literal["one", "many", "optional", "any"]] = "one"
    """How many input flows. With `optional` it reads only one that it names; with `any` it needs no input or reader."""
    ports: ClassVar[tuple[str, ...]] = ("default",)
    """Its outputs. The first is the one that the next processor reads by default."""
    subject: ClassVar[str | None] = None
    """What it looks up or changes, such as `instruments`. A look-up waits for an earlier sink of the same subject."""

    record_type_filter: list[str] = setting(
        "Work only on records of these types.", [], also=("inputRecordType", "inputRecordTypes")
    )
    pass_through_unmatched: bool = setting("Pass records of other types on unchanged, instead of dropping them.", False)
    record_type: str | None = setting("The type to give its records.", None, also=("outputRecordType",), published=True)
    batch_size: int | None = setting("Accepted, and never changes a result.", None, published=True, ge=0)

    def field_use(self) -> FieldUse:
        """The fields that it reads and writes. By default it reads those that its settings name."""
        return FieldUse(reads=self.fields_read())

    def flow_names(self) -> Mapping[str, str | None]:
        """The names that its own settings give to the flows from its ports."""
        return {}

    def bind(self, upstream: Upstream, validation: Validation) -> Self:
        """These settings, completed from what the steps before it have told it."""
        return self

    def tell_downstream(self, upstream: Upstream, port: Port) -> Upstream:
        """What the readers of this port are told, given what it was told itself."""
        return upstream

    def tell_upstream(self) -> Downstream:
        """What it needs of the steps before it. The engine adds what the steps after it need."""
        return Downstream()


PROCESSORS: Registry[Processor] = Registry("processor", "airflow_rcf.processors", Processor, "airflow_rcf.processors")
