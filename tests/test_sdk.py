"""Processors from another package."""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from harness import (
    APPLE,
    BP,
    LUIDS,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
    write,
)

from airflow_rcf import sdk
from airflow_rcf.flows.processor import PROCESSORS
from airflow_rcf.settings.errors import DefinitionError

STAMP = """
from airflow_rcf.sdk import FieldUse, RowProcessor, setting


class Stamp(RowProcessor):
    "Marks each record with its desk."

    desk_name: str = setting("The desk.")

    def field_use(self):
        return FieldUse(reads=self.fields_read(), writes=["Desk"])

    def apply(self, records, ctx):
        records["Desk"] = records.constant(self.desk_name)
        return records
"""
FROM_THE_FIRST_MANUAL = """
from airflow_rcf.expressions.errors import complain
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import FieldName


class NoShorts(RowProcessor):
    "Fails short positions."

    units_field: FieldName = setting("The quantity.")

    def apply(self, records, work):
        units = records[self.units_field].number
        records.fail(units.errors)
        records.fail(complain(units.data < 0, "A short position of ", units.text, "."))
        return records
"""


@pytest.fixture
def run_with_package(workspace, tmp_path):
    """Installs the code's one processor by an entry point, and gives the report of `rcf run`."""

    def run(code, name, definition):
        info = tmp_path / "packages/ours-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: ours\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[airflow_rcf.processors]\n{name} = ours:{name}\n")
        (info.parent / "ours.py").write_text(code)
        rcf, path = Path(sys.executable).with_name("rcf"), workspace.define(definition)
        env = os.environ | {"PYTHONPATH": str(info.parent)}
        done = subprocess.run([rcf, "run", path, "--local", workspace.book, "--json"], env=env, capture_output=True)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return run


def test_another_package_adds_a_processor(workspace, run_with_package):
    workspace.put({"in.csv": "Id,Qty\n1,5\n"})
    definition = pipeline(read(), processor("Stamp", deskName="Rates"), write(columnOrder=["Id", "Desk"]))
    assert run_with_package(STAMP, "Stamp", definition)["status"] == "Completed"
    assert workspace.exported() == [{"Id": "1", "Desk": "Rates"}]


def test_the_example_of_the_first_release_still_runs(workspace, run_with_package):
    workspace.put({"in.csv": "Id,Qty\n1,5\n2,-3\n"})
    definition = pipeline(read(), processor("NoShorts", unitsField="Qty"), write())
    report = run_with_package(FROM_THE_FIRST_MANUAL, "NoShorts", definition)
    assert [problem["message"] for problem in report["problems"]] == ["A short position of -3."]
    assert workspace.exported() == [{"Id": "1", "Qty": "5"}]


class Countdown(sdk.Source):
    def reads_by_date(self):
        return False

    def read(self, ctx):
        ctx.add(sdk.SourceFile("countdown"), [pl.DataFrame({"N": ["3", "2", "1"]})], sdk.Conventions())


class Fees(sdk.Sink):
    amount: sdk.FieldName = sdk.setting("The fee.")

    def tell_upstream(self):
        return sdk.Downstream(amounts=((self.amount,),))

    def prepare(self, records, ctx):
        return {"amount": records[self.amount].number}

    def write(self, staged, ctx):
        for rows in staged.rows:
            ctx.ledger.add("loaded", rows)
            ctx.wrote(f"Charged {rows['amount'].sum():.0f}.")


class Sides(sdk.RowProcessor):
    ports = ("long", "short")

    units: sdk.FieldName = sdk.setting("The quantity.")

    def apply(self, records, ctx):
        shorts = records.divert((records[self.units].number.data < 0).fill_null(False))
        return {"long": records, "short": shorts}


class FindsLuids(sdk.RowProcessor):
    def tell_downstream(self, upstream, port):
        return sdk.Upstream(luid_field="Luid")

    def apply(self, records, ctx):
        return records


class OldHooks(FindsLuids):
    def reads(self):
        return ["Status"]


@pytest.fixture
def plug_ins(monkeypatch):
    monkeypatch.setattr(PROCESSORS, "_all", [*PROCESSORS.all(), Countdown, Fees, Sides, FindsLuids, OldHooks])


@pytest.mark.usefixtures("plug_ins")
def test_a_source_and_a_sink_get_row_limits_and_dry_runs_for_nothing(workspace):
    definition = pipeline(processor("Countdown"), processor("Fees", amount="N"))
    assert workspace.run(definition).report.steps[1].written == ["Charged 6."]
    assert workspace.run(definition, row_limit=2).report.steps[1].written == ["Charged 5."]
    assert workspace.run(definition, is_dry=True).report.steps[1].written == ["(Dry run) Wrote 3 records."]


@pytest.mark.usefixtures("plug_ins")
def test_aggregate_protects_the_amounts_of_a_sink_that_it_has_never_heard_of(workspace):
    group = processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"])
    run = workspace.run(pipeline(read(), group, processor("Fees", amount="Fee")), csv("Ref,Qty,Fee", "A,1,5", "A,2,5"))
    assert run.counts == {"failed": 2}
    assert "Fee is not added up" in run.messages


@pytest.mark.usefixtures("plug_ins")
def test_a_diverted_record_holds_its_portfolio_back_unless_it_comes_back(workspace):
    split = [read(), find_portfolios(), find_instruments(), processor("Sides", writes=["long", "short"], units="Qty")]
    file = positions(("GROWTH", APPLE, 1), ("GROWTH", BP, -2))
    assert workspace.run(pipeline(*split, load_holdings()), file).status == "Errored"
    assert workspace.holdings == {}
    assert workspace.run(pipeline(*split, processor("Merge", ["long", "short"]), load_holdings())).status == "Completed"
    assert workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): -2}


@pytest.mark.usefixtures("plug_ins")
def test_a_plug_in_can_name_the_luid_field_and_cannot_hide_the_source_from_the_rules(workspace):
    definition = pipeline(read(), processor("FindsLuids"), find_portfolios(), load_holdings())
    file = csv("Account,Luid,Qty", ("GROWTH", LUIDS[BP], 4))
    assert "A backfill needs a date token" in workspace.run(definition, file, is_backfill=True).messages
    assert (workspace.run(definition).status, workspace.holdings) == ("Completed", {("GROWTH", BP): 4})


@pytest.mark.usefixtures("plug_ins")
def test_fields_that_are_declared_where_the_engine_does_not_look_are_refused(workspace):
    with pytest.raises(DefinitionError, match=r'OldHooks defines "reads".* field_use'):
        workspace.start(pipeline(read(), processor("OldHooks"), write()))
