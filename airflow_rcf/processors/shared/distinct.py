"""Lists of settings in which nothing may be named twice."""

from collections.abc import Sequence

from airflow_rcf.settings.model import Reading, Settings
from airflow_rcf.settings.names import fold


def check_distinct(reading: Reading, items: Sequence[Settings], attribute: str, noun: str) -> None:
    names = [fold(getattr(item, attribute)) for item in items]
    for at, item in enumerate(items):
        if names[at] in names[:at]:
            reading.error(item.place(attribute), f'The {noun} "{getattr(item, attribute)}" is given twice.')
