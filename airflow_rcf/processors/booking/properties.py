"""Property mappings."""

from typing import Literal

from airflow_rcf.books.limits import PropertyKey
from airflow_rcf.books.model import DataType, Property
from airflow_rcf.expressions.dates import DateFormat
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, FieldOrConstant, Text

DATA_TYPES: dict[str, DataType] = {
    **dict.fromkeys(("String", "Text"), "string"),
    **dict.fromkeys(("Decimal", "Number", "Int", "Integer"), "number"),
    **dict.fromkeys(("DateTime", "Date"), "date"),
    "Boolean": "boolean",
}


class Sourced(Settings):
    """A value from a field, or a constant."""

    source: FieldName | None = setting("The field that holds its value.", None, also=("sourceField",))
    value: Text | None = setting("A constant, in place of `source`.", None)

    def check(self, validation: Validation) -> None:
        if self.value is None:
            self.require(validation, 'or "value"', "source")

    @property
    def given(self) -> FieldOrConstant:
        return FieldOrConstant(self.source or self.value or "", self.source is not None)


class KeyedValue(Sourced):
    """A property key, and where its value comes from."""

    label = "A sub-holding key"

    key: PropertyKey = setting("`Domain/scope/code`.", also=("propertyKey", "target"))


class PropertyMapping(KeyedValue):
    """A property to write. An empty value leaves it unset."""

    label = "A property mapping"

    data_type: Literal["String", "Text", "Number", "Decimal", "Int", "Date", "DateTime", "Boolean"] = setting(
        "How the value is read and stored.", "String", also=("type",)
    )
    is_perpetual: bool | None = setting("By default, true unless it has effective dates.", None)
    effective_from: FieldOrConstant | None = setting(
        "When a time-variant value starts. By default, the run date.", None
    )
    effective_until: FieldOrConstant | None = setting("When it ends.", None)
    date_formats: list[DateFormat] = setting("How its dates are written. Tried before the sink's own.", [])

    @property
    def property(self) -> Property:
        is_dated = bool(self.effective_from or self.effective_until)
        return Property(
            self.key, DATA_TYPES[self.data_type], not is_dated if self.is_perpetual is None else self.is_perpetual
        )
