"""Several flows as one."""

from typing import Literal

from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName


class Merge(RowProcessor):
    """Joins its input flows end to end, in the order listed. A field that one of them lacks is empty there."""

    takes = "many"

    strategy: Literal["Concat", "GroupByKey"] = setting("`GroupByKey` also sorts, keeping ties in order.", "Concat")
    merge_key_field: FieldName | None = setting("What `GroupByKey` sorts by.", None, also=("keyField", "mergeKey"))

    def check(self, validation: Validation) -> None:
        if self.strategy == "GroupByKey":
            self.require(validation, "for GroupByKey", "merge_key_field")

    def field_use(self) -> FieldUse:
        if self.strategy == "GroupByKey" and self.merge_key_field:
            return FieldUse(reads=[self.merge_key_field], sorts_by=self.merge_key_field)
        return FieldUse(reads=[])

    def apply(self, records: Records, ctx: StepContext) -> Records:
        return records
