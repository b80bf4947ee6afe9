from datetime import date

import pytest

from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.tokens import Tokens


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("P_COBDATE:yyyyMMdd_*.csv", "P_20260227_*.csv"),
        ("FILEDATE:dd-MMM-yy.dat", "02-Mar-26.dat"),
        ("{{ DATE:T-1:yyyy/MM }}/DATE:T+1:yyyy-MM-dd_data", "2026/02/2026-03-03_data"),
        ("{{ ds }}", "{{ ds }}"),
    ],
)
def test_date_tokens(text, filled):
    assert Tokens(Dates.derive(date(2026, 3, 2), "Weekdays", 1)).fill(text) == filled
