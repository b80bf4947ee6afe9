"""Values that a source takes from the records of its input flow."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.connectors.contract import ReadRequest
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import FieldName


class Derived(Settings):
    label = "A parameter"

    param_name: str = setting("The parameter's name.", published=True)
    source_field: FieldName = setting("The input flow's field that gives its value.", published=True)

    @property
    def name(self) -> str:
        return self.param_name.lstrip("@")


def input_texts(request: ReadRequest, fields: Sequence[str], asker: str) -> pl.DataFrame:
    """These fields of every input record, as text. A failed value stops the task: its rows would be missed."""
    if request.input_records is None:
        raise Stop(f'{asker} takes "{fields[0]}" from an input flow, and none is named in "inputFlows".')
    frames = [pl.DataFrame(schema=dict.fromkeys(fields, pl.String))]
    for records in request.input_records:
        values = {field: records[field] for field in fields}
        for field, value in values.items():
            if value.errors is not None and len(errors := value.errors.drop_nulls()):
                raise Stop(f'{asker} needs "{field}", which failed in a record: {errors[0]}')
        frames.append(pl.DataFrame({field: value.text.replace("", None) for field, value in values.items()}))
    return pl.concat(frames)
