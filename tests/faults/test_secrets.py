"""A secret is planted in every place that takes one, and looked for in all that a run leaves or says."""

import json
import os
import re
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl
import pytest
from faults import planting
from faults.planting import PLACES, TRADES, Plot
from harness import pipeline

from airflow_rcf.cli import main
from airflow_rcf.runtime import start
from airflow_rcf.settings import secrets
from airflow_rcf.settings.model import Settings

PLANTED_SETTINGS = {
    *("path", "root_path", "file_availability_marker", "url", "query_params", "body", "headers", "token", "username"),
    *("token_url", "private_key", "public_key", "passphrase", "smtp_host", "smtp_username", "smtp_password"),
    *("connection_string", "static_parameters"),
}


def forget_secrets():
    """As a new process knows none."""
    from airflow.sdk._shared.secrets_masker import reset_secrets_masker

    secrets._revealed.clear()
    reset_secrets_masker()


@pytest.fixture(params=["works", "fails"])
def plot(request, workspace, smtp, monkeypatch):
    monkeypatch.setenv(
        "AIRFLOW_CONN_LUSID_DEFAULT", json.dumps({"conn_type": "rcf_local", "host": str(workspace.book)})
    )
    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(workspace.book))
    workspace.put({"in.csv": TRADES})
    forget_secrets()
    with ExitStack() as stack:
        yield Plot(workspace, request.param == "works", request.getfixturevalue, stack, servers=[smtp])
    forget_secrets()


def left_behind(plot):
    """By where it is: the store's files and their names, the book's tables, and the mail."""
    texts = {name: str(plot.workspace.table(name)) for name in ("transactions", "instruments")}
    for path in (path for path in plot.workspace.book.rglob("*") if path.is_file()):
        is_table = path.suffix == ".parquet"
        content = str(pl.read_parquet(path).to_dicts()) if is_table else path.read_bytes().decode(errors="replace")
        name = str(path.relative_to(plot.workspace.book))
        texts[name] = f"{name}\n{content}"
    mails = [mail for server in plot.servers for mail in server.sent_to("ops@example.test")]
    parts = (part for mail in mails for part in mail.walk() if not part.is_multipart())
    return texts | {"mail": "".join([*(str(mail.items()) for mail in mails), *(part.get_content() for part in parts)])}


def leaks(plot, texts):
    return {
        f"{where}: {text[max(at - 100, 0) : at + 60]}"
        for where, text in texts.items()
        for secret in plot.secrets
        if (at := text.lower().find(secret.lower())) >= 0
    }


def test_every_setting_that_takes_a_secret_is_planted():
    assert main(["schema"]) == 0  # which imports every model

    def models(model):
        return [model, *(each for child in model.__subclasses__() for each in models(child))]

    fields = (pair for model in models(Settings) for pair in model.model_fields.items())
    assert {
        name for name, one in fields if (one.json_schema_extra or {}).get("tokens") == "secrets"
    } == PLANTED_SETTINGS


@pytest.mark.parametrize("place", PLACES)
def test_the_command_line_shows_and_stores_no_secret(place, plot, capfd):
    definition, page = (
        str(plot.workspace.define(pipeline(*place(plot), maxErrors=1))),
        plot.workspace.folder / "page.html",
    )
    assert main(["run", definition, "--run-date", "2026-03-02"]) == (0 if plot.works else 1), capfd.readouterr()
    for command in (["report", "--json"], ["report", "--html", str(page)], ["failed"], ["trace", "T2"]):
        forget_secrets()
        main(command)
    assert not leaks(plot, left_behind(plot) | {"output": "".join(capfd.readouterr()), "page": page.read_text()})


@pytest.mark.parametrize(
    "places",
    [(planting.source_paths, planting.mail), (planting.api_request, planting.lusid_oauth)],
    ids=["files", "http"],
)
def test_airflow_shows_and_stores_no_secret(run_dag, places, plot, capfd, monkeypatch):
    def resume_run(*arguments):
        forget_secrets()
        return start.resume_run(*arguments)

    monkeypatch.setattr("airflow_rcf.dag.operators.resume_run", resume_run)
    first, second = (place(plot) for place in places)
    mails = [one for one in second if one["processorType"] == "Notification"]
    ran = run_dag(pipeline(*first, *mails, maxErrors=1, mailTo="ops@example.test"))
    assert ran.state == ("success" if plot.works else "failed"), ran.outcome.messages

    home = Path(os.environ["AIRFLOW_HOME"])
    with closing(sqlite3.connect(home / "airflow.db")) as database:
        dump = "\n".join(database.iterdump())
    assert re.search('INSERT INTO "xcom.*run_date', dump)
    assert re.search('INSERT INTO "serialized_dag.*ProcessorOperator', dump)
    logs = {str(path): path.read_text() for path in home.glob("logs/**/*.log")}
    texts = left_behind(plot) | logs | {"database": dump, "output": "".join(capfd.readouterr())}
    assert "feed for 2026-03-02" in texts["mail"]
    assert not leaks(plot, texts)
