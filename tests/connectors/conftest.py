import shutil
from datetime import date
from types import SimpleNamespace

import polars as pl
import pytest

from airflow_rcf.connectors.contract import CONNECTORS, ReadRequest
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.formats.contract import LINE
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.secrets import reveal
from airflow_rcf.settings.tokens import Tokens

DATES = Dates(date(2025, 3, 10), date(2025, 3, 11))


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


@pytest.fixture
def fetch(environment, tmp_path_factory):
    """Asks a connector as Ingest does, and gives its `files` by name, its `rows` and its `notes`."""
    shelf, copy = tmp_path_factory.mktemp("shelf"), tmp_path_factory.mktemp("copy") / "payload"

    def keep(name, file):
        shutil.copyfile(file, shelf / name)

    def kept():
        return ((file.name, file) for file in sorted(shelf.iterdir()))

    def fetch(kind, path="", input_records=None, request=None, **settings):
        got = SimpleNamespace(files={}, rows=[], notes=[], columns=[])
        input_records = input_records and [Fields(pl.DataFrame(input_records, dict.fromkeys(input_records, pl.String)))]
        asked = ReadRequest(
            path, environment, DATES, got.notes.append, input_records, **{"keep": keep, "kept": kept} | (request or {})
        )
        for payload in CONNECTORS.find(kind).of(settings, Tokens(DATES, reveal)).payloads(asked):
            if payload.save:
                payload.save(copy)
                got.files[payload.name] = copy.read_bytes()
            for frame in payload.rows:
                got.columns = frame.drop(LINE).columns
                got.rows += frame.drop(LINE).to_dicts()
        return got

    return fetch
