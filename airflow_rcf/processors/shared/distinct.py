"""Lists of settings in which nothing may be named twice."""

from collections.abc import Sequence

from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import fold


def check_distinct(validation: Validation, items: Sequence[Settings], attribute: str, noun: str) -> None:
    names = [fold(getattr(item, attribute)) for item in items]
    for at, item in enumerate(items):
        if names[at] in names[:at]:
            validation.error(item.place(attribute), f'The {noun} "{getattr(item, attribute)}" is given twice.')
