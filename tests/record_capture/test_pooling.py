"""The holdings of several specs are one write."""

import pytest
from harness import APPLE, BP, NESTLE

from airflow_rcf.settings.errors import DefinitionError

CASH = "acme/2026-03-02/CASH.csv"
BEFORE = {("GROWTH", APPLE): 1, ("GROWTH", "CCY_USD"): 10, ("INCOME", BP): 2}


@pytest.fixture
def pool(feed):
    """Runs positions and cash, on a book that has had both."""

    def run(positions, cash, first=None, second=None, mappings=None, **how):
        (feed.workspace.drive / CASH).unlink(missing_ok=True)
        keys = {"FileReference": "cash", "FileNameMask": "CASH.csv", "MappingFile": "cash.json"}
        specs = [feed.spec("Holdings", **(first or {})), feed.spec("Holdings", **keys | (second or {}))]
        files = {feed.file: feed.rows(*positions)} | ({CASH: feed.rows(*cash)} if cash is not None else {})
        named = dict(zip(("mapping.json", "cash.json"), mappings or [feed.mapping()] * 2, strict=True))
        return feed.run({"fileSpecs": specs}, named, files, **how)

    assert run([("G", APPLE, 1), ("I", BP, 2)], [("G", "CCY_USD", 10)]).status == "Completed"
    assert feed.workspace.holdings == BEFORE
    return run


def test_a_rerun_changes_nothing_and_a_correction_replaces_both_files(pool, workspace):
    pool([("G", APPLE, 1), ("I", BP, 2)], [("G", "CCY_USD", 10)])
    assert workspace.holdings == BEFORE
    pool([("G", NESTLE, 3)], [("G", "CCY_EUR", 4)])
    assert workspace.holdings == {("GROWTH", NESTLE): 3, ("GROWTH", "CCY_EUR"): 4, ("INCOME", BP): 2}


def test_a_missing_file_writes_no_holdings(pool, workspace):
    outcome = pool([("G", APPLE, 5)], None)
    assert (outcome.status, outcome.counts, workspace.holdings) == ("Errored", {"pending": 1}, BEFORE)
    assert "CASH.csv" in outcome.messages


def test_a_file_with_no_rows_zeroes_nothing_unless_that_is_allowed(pool, feed, workspace):
    outcome = pool([("G", APPLE, 5), ("I", BP, 6)], [])
    assert (outcome.status, workspace.holdings) == ("Errored", BEFORE | {("INCOME", BP): 6})
    assert "CASH.csv, and no such file mentions the portfolio now" in outcome.messages
    outcome = pool([("G", APPLE, 5)], [], mappings=[feed.mapping(), feed.mapping(holdings={"MaxZeroedPercent": 100})])
    assert (outcome.status, workspace.holdings) == ("Completed", {("GROWTH", APPLE): 5, ("INCOME", BP): 6})


def test_a_bad_row_in_one_file_holds_its_portfolio_back_in_all(pool, workspace):
    outcome = pool([("G", APPLE, 5), ("I", BP, 6)], [("G", "CCY_USD", "ten")], second={"MaxIngestionFailures": 1})
    assert (outcome.status, outcome.counts) == ("Errored", {"loaded": 1, "failed": 1, "pending": 1})
    assert workspace.holdings == BEFORE | {("INCOME", BP): 6}


@pytest.mark.parametrize("limited", ["first", "second"])
def test_a_file_over_its_own_limit_stops_the_write(pool, workspace, limited):
    limits = {"first": {"MaxIngestionFailures": 9}, "second": {"MaxIngestionFailures": 9}}
    limits[limited] = {"MaxIngestionFailures": 0}
    outcome = pool([("G", APPLE, "x"), ("I", BP, 6)], [("G", "CCY_USD", "y")], **limits)
    assert (outcome.status, workspace.holdings) == ("Errored", BEFORE)


def test_a_row_limit_that_cuts_one_file_holds_everything_back(pool, workspace):
    cash = [("G", "CCY_USD", 1), ("G", "CCY_EUR", 1)]
    outcome = pool([("I", BP, 6)], cash, details={"additionalParameters": "row_limit:1"})
    assert (outcome.status, workspace.holdings) == ("Errored", BEFORE)


def test_files_that_disagree_on_the_date_do_not_wipe_each_other(pool, workspace):
    outcome = pool([("G", APPLE, 5, "2026-03-03")], [("G", "CCY_USD", 10, "2026-03-02")])
    assert (outcome.status, workspace.holdings) == ("Errored", BEFORE)


def test_each_mapping_keeps_its_own_dates_keys_properties_and_sums(pool, feed):
    feed.workspace.seed({"cutLabels": [{"code": "LDN", "time": "17:00", "timeZone": "Europe/London"}]})
    size = {"LusidPropertyName": "Holding/Acme/Size", "LusidPropertyDataType": "number", "ValueSourceName": "QtyValue"}
    positions = {
        "DateFormats": ["dd/MM/yyyy"],
        "SubHoldingKeys": [{"LusidPropertyName": "Transaction/Acme/Book", "ValueSourceName": "KindValue"}],
    }
    sums = {"KeyValueSources": ["IsinValue"], "SumValueSources": ["qtyvalue"]}
    cash = {"DateFormats": ["MM/dd/yyyy"], "Properties": [size], "Aggregator": sums}
    mappings, cut = [feed.mapping(holdings=one) for one in (positions, cash)], {"CutLabel": "LDN"}
    pool([("G", APPLE, 5, "04/03/2026")], [("G", "CCY_USD", n, "03/04/2026") for n in (1, 2)], cut, cut, mappings)
    held = [one for one in feed.workspace.table("holdings") if one["code"] == "GROWTH"]
    assert {one["effectiveAt"][:16] for one in held} == {"2026-03-04T17:00"}
    assert sorted((one["units"], one["subHoldingKeys"], one["properties"]) for one in held) == [
        (3, {}, {"Holding/Acme/Size": "3"}),
        (5, {"Transaction/Acme/Book": "Buy"}, {}),
    ]
    outcome = pool(
        [("G", APPLE, 7, "05/03/2026")], [("G", "CCY_USD", n, "03/05/2026") for n in (1, "")], cut, cut, mappings
    )
    assert (outcome.status, feed.workspace.holdings["GROWTH", APPLE]) == ("Errored", 5)


def test_a_mapping_with_no_date_takes_the_run_date(pool, feed):
    mappings = [feed.mapping(), feed.mapping(holdings={"EffectiveDateSourceName": ""})]
    pool([("G", APPLE, 5)], [("G", "CCY_USD", 6, "")], mappings=mappings)
    assert feed.workspace.holdings == BEFORE | {("GROWTH", APPLE): 5, ("GROWTH", "CCY_USD"): 6}


def test_yesterdays_file_is_not_stamped_with_today_because_another_has_dates(feed):
    specs = [
        feed.spec(
            "Holdings", DriveSubfolder="", FileReference=name, FileNameMask=f"{name}.csv", MappingFile=f"{name}.json"
        )
        for name in "ab"
    ]
    mappings = {"a.json": feed.mapping(), "b.json": feed.mapping(holdings={"EffectiveDateSourceName": ""})}
    files = {"acme/a.csv": feed.rows(("G", APPLE, 5)), "acme/b.csv": feed.rows(("G", "CCY_USD", 6, ""))}
    assert feed.run(specs, mappings, files).status == "Completed"
    outcome = feed.run(specs, mappings, {"acme/a.csv": feed.rows(("G", APPLE, 7, "2026-03-03"))}, run_date="2026-03-03")
    assert (
        "b.csv was already loaded for 2026-03-02" in outcome.messages,
        feed.workspace.holdings["GROWTH", APPLE],
    ) == (True, 5)


def test_different_modes_need_different_portfolio_scopes(pool, feed):
    mappings = [feed.mapping(), feed.mapping(holdings={"Mode": "Adjust"})]
    with pytest.raises(DefinitionError, match=r'control.json:\d+: The holdings of "positions" and "cash"'):
        pool([], [], mappings=mappings)
    feed.workspace.seed({"portfolios": [feed.fund("SHADOW", "G", scope="Shadow")]})
    scopes = {"PortfolioScope": "Fund"}, {"PortfolioScope": "Shadow"}
    pool([("G", BP, 5)], [("G", "CCY_USD", 6)], *scopes, mappings, force=True)  # GROWTH loses its cash file
    assert feed.workspace.holdings == {("GROWTH", BP): 5, ("SHADOW", "CCY_USD"): 6, ("INCOME", BP): 2}


@pytest.mark.parametrize(("keys", "status"), [(["IsinValue"], "Errored"), (["IsinValue", "QtyValue"], "Completed")])
def test_a_pooled_quantity_that_is_not_summed_must_be_a_key(pool, feed, keys, status):
    cash = {"Aggregator": {"KeyValueSources": keys, "SumValueSources": ["UnusedValue"]}}
    mappings = [feed.mapping(), feed.mapping([{"Name": "UnusedValue", "Value": "1"}], holdings=cash)]
    assert pool([("G", APPLE, 5)], [("G", "CCY_USD", 6)] * 2, mappings=mappings).status == status
