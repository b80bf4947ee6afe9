"""What a processor must do."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from airflow_rcf.flows.downstream import Demands
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import fold
from airflow_rcf.settings.registry import Registry

if TYPE_CHECKING:
    from airflow_rcf.flows.context import Work


class Processor(Settings):
    """Most processors are a `RowProcessor` or a `Sink`. A source numbers its records through `Intake`."""

    ports: ClassVar[tuple[str, ...]] = ("default",)
    """Its outputs. The first is the one that the next processor reads by default."""
    takes: ClassVar[Literal["one", "many", "optional"]] = "one"
    """How many input flows. With `optional` it reads only an input that it names."""
    is_source: ClassVar[bool] = False
    """Whether its output is new records, not those of its input."""
    is_sink: ClassVar[bool] = False
    """Whether it changes anything outside the run. Sinks run one at a time, as late as they can."""
    needs_records: ClassVar[bool] = True
    """False for one that may stand anywhere, with or without an input or a reader."""
    subject: ClassVar[str | None] = None
    """What it looks up or changes, such as `instruments`. A look-up waits for an earlier sink of the same subject."""

    record_type_filter: list[str] = setting(
        "Work only on records of these types.", [], also=("inputRecordType", "inputRecordTypes")
    )
    pass_through_unmatched: bool = setting("Pass records of other types on unchanged, instead of dropping them.", False)
    record_type: str | None = setting("The type to give its records.", None, also=("outputRecordType",), published=True)
    batch_size: int | None = setting("Accepted, and never changes a result.", None, published=True, ge=0)

    @abstractmethod
    def run(self, work: "Work") -> None: ...

    def rehearse(self, work: "Work") -> None:
        """What a dry run does in place of `run`. A sink that says nothing else is passed over."""
        if not self.is_sink:
            self.run(work)
            return
        work.note(f"{work.step.name} does nothing in a dry run. Later steps see its destination as it is now.")
        for records in work.batches():
            work.emit(records)

    def reads(self) -> list[str]:
        """The fields that it reads from its input."""
        return self.fields_read()

    def writes(self) -> list[str]:
        return []

    def may_write(self) -> list[str]:
        """Fields that only some of its outputs or records get."""
        return []

    def flow_names(self) -> Mapping[str, str | None]:
        """The names that its own settings give to its outputs."""
        return {}

    def renames(self) -> Mapping[str, str]:
        """The fields that it takes away, and their new names."""
        return {}

    @property
    def reads_all(self) -> bool:
        return False

    @property
    def adds_unknown_fields(self) -> bool:
        return False

    @property
    def drops_repeats(self) -> bool:
        """Whether a record that it fails may merely repeat one that is meant to load."""
        return False

    @property
    def reads_by_date(self) -> bool:
        """For a source: whether what it reads depends on the run's dates."""
        return False

    @property
    def sorts_by(self) -> str | None:
        """A field by which its input is sorted first."""
        return None

    def made_from(self, name: str) -> list[str]:
        """The input's fields on which a field of its output depends, as far as it can say."""
        return [] if fold(name) in map(fold, self.writes()) else [name]

    def demands(self) -> Demands:
        return Demands()

    def offers(self, hints: Mapping[str, str]) -> Mapping[str, str]:
        """Defaults for the processors after it, such as the field in which it leaves the LUID."""
        return {}

    def adopt(self, hints: Mapping[str, str], validation: Validation) -> Self:
        """These settings, completed from what earlier processors offer."""
        return self

    def split(self, records: Records) -> tuple[Records, Records | None]:
        """The records to work on, tagged, and any to pass through. One whose type is unknown is in both."""
        others = None
        if self.record_type_filter:
            matches, is_unknown = records.has_type(self.record_type_filter), records.may_have_any_type
            others = records.where(~matches | is_unknown) if self.pass_through_unmatched else None
            records = records.where(matches | is_unknown)
        if self.record_type:
            records.tag(self.record_type)
        return records, others


PROCESSORS: Registry[Processor] = Registry("processor", "airflow_rcf.processors", Processor, "airflow_rcf.processors")
