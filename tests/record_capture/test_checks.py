"""DQ checks, filters and workflow tasks."""

import pytest
from harness import APPLE, BP, LUIDS
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

RESULTS = ("Pass", "Fail", "SkipWithMessage", "SkipSilently")
CONDITIONS = {
    "": lambda n: True,
    'QtyValue gt "4"': lambda n: n > 4,
    'QtyValue eq "2" OR QtyValue eq "6"': lambda n: n in (2, 6),
    'QtyValue gte "3" AND QtyValue lt "6"': lambda n: 3 <= n < 6,
}
CASES = st.lists(st.tuples(st.sampled_from(list(CONDITIONS)), st.sampled_from(RESULTS)), min_size=1, max_size=3)


def row_by_row(checks, number):
    """The names of the checks that fail the row, and of the one that skips it with a message."""
    failed = []
    for at, cases in enumerate(checks):
        result = next((result for condition, result in cases if CONDITIONS[condition](number)), "Fail")
        if result.startswith("Skip"):
            return failed, at if result == "SkipWithMessage" and not failed else None, True
        failed += [at] * (result == "Fail")
    return failed, None, False


@settings(max_examples=15, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(CASES, min_size=1, max_size=4))
def test_any_list_of_checks_means_what_it_would_row_by_row(feed, checks):
    mapping = feed.mapping(
        DQChecks=[feed.check(f"C{at}", *cases, Message=f"<{at}>") for at, cases in enumerate(checks)]
    )
    rows = feed.rows(*(("G", APPLE, n, "2026-03-02", "Buy", f"T{n}") for n in range(1, 8)))
    outcome, loaded = feed.run(feed.spec("Transactions"), mapping, rows), 0
    for number in range(1, 8):
        failed, skipper, is_skipped = row_by_row(checks, number)
        messages = [(one["outcome"], one["message"]) for one in outcome.problems if one["line"] == number + 1]
        named = [(kind, at) for kind, message in messages for at in range(4) if f"<{at}>" in message]
        assert named == [("failed", at) for at in failed] + [("skipped", skipper)] * (skipper is not None)
        loaded += not failed and not is_skipped
    assert outcome.counts.get("loaded", 0) == loaded


def test_a_check_guards_a_value_map_and_messages_carry_the_row_id(feed):
    mapping = feed.mapping(
        [{"Name": "TypeValue", "ColumnReferences": ["KindColumn"], "ValueMapName": "TypeMap"}],
        transactions={"TransactionTypeSourceName": "TypeValue"},
        ValueMaps=[{"Name": "TypeMap", "Map": {"B": "Buy"}}],
        RowIdentificationSourceName="NoteValue",
        DQChecks=[feed.check("Known", ("KindValue InMapKeys TypeMap", "Pass"), ("", "SkipWithMessage"))],
    )
    rows = feed.rows(
        *(("G", APPLE, n, "2026-03-02", kind, f"T{at}") for at, (n, kind) in enumerate(["1B", "2X", "xB"]))
    )
    outcome = feed.run(feed.spec("Transactions", MaxIngestionFailures=1), mapping, rows)
    assert (outcome.status, feed.workspace.transactions) == ("Completed", {"T0": 1})
    assert "[T1] Skipped by Known." in outcome.messages
    assert outcome.failures[4].startswith('[T2] QtyValue "x"')


def test_a_row_that_failed_is_not_filtered_out_of_a_set(feed):
    needs_quantity = feed.check("Filled", ('QtyValue neq ""', "Pass"))
    only_open = feed.check("Open", ('QtyValue gt "0"', "Pass"), ("", "SkipSilently"))
    spec = feed.spec("Holdings", MaxIngestionFailures=5)
    feed.run(spec, files=feed.rows(("G", APPLE, 1), ("G", BP, 2)))
    for mapping in (
        feed.mapping(DQChecks=[needs_quantity, only_open]),
        feed.mapping(DQChecks=[needs_quantity], holdings={"Filter": [only_open]}),
    ):
        assert feed.run(spec, mapping, feed.rows(("G", APPLE, 5), ("G", BP, ""))).status == "Errored"
        assert feed.workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): 2}


def test_a_filter_is_for_its_own_load_control_and_comes_before_any_look_up(feed):
    def only(kind):
        return {"Filter": [feed.check("Kind", (f'KindValue eq "{kind}"', "Pass"), ("", "SkipSilently"))]}

    rows = feed.rows(("G", APPLE, 1), ("G", BP, 2, "2026-03-02", "Held"), ("", "none", "n/a", "", "Total"))
    mapping = feed.mapping(holdings=only("Held"), transactions=only("Buy"))
    outcome = feed.run(feed.spec("Holdings", "Transactions"), mapping, rows)
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 2, "skipped": 1})
    assert (feed.workspace.holdings, feed.workspace.transactions) == ({("GROWTH", BP): 2}, {"T1": 1})


def test_a_task_is_raised_once_for_each_of_our_rows_that_fails_a_check(feed):
    checks = [feed.check("Fund", ('FundValue neq ""', "Pass")), feed.check("Size", ('QtyValue lt "9"', "Pass"))]
    mapping = feed.mapping(DQChecks=checks, RowIdentificationSourceName="NoteValue")
    feed.workspace.seed({"portfolios": [feed.fund("TWIN", "G")]})
    spec = feed.spec("Transactions", WorkflowTaskScope="Ops", WorkflowTaskCode="Fix", MaxIngestionFailures=2)
    given = [("G", 1), ("G", 9), ("", 1), ("OTHER", 9)]
    rows = feed.rows(*((code, APPLE, n, "2026-03-02", "Buy", f"T{at}") for at, (code, n) in enumerate(given)))
    for _ in range(2):
        outcome = feed.run(spec, mapping, rows)
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 1, "skipped": 1, "failed": 2})
    assert sorted((task["fields"] for task in feed.workspace.table("tasks")), key=lambda fields: fields["RowId"]) == [
        {"FileReference": "positions", "Message": 'Rule "Size" failed: QtyValue is "9".', "RowId": "T1"},
        {"FileReference": "positions", "Message": 'Rule "Fund" failed: FundValue is "".', "RowId": "T2"},
    ]


def test_choices_ignore_case(feed):
    mapping = feed.mapping(CsvSeparator="comma", DQChecks=[feed.check("All", ("", "pass"))])
    feed.run(feed.spec("HOLDINGS", DataReaderType="csvreader"), mapping, feed.rows(("G", APPLE, 1)))
    assert feed.workspace.holdings == {("GROWTH", APPLE): 1}


KEEPS_OPEN = ('QtyValue gt "0"', "Pass")


@pytest.mark.parametrize("is_filter", [True, False])
@pytest.mark.parametrize(
    "cases",
    [
        [KEEPS_OPEN, ("", "SkipSilently")],
        [('QtyValue gt "0" OR QtyValue lt "0"', "Pass"), ("", "SkipWithMessage")],
        [('NOT QtyValue gt "0"', "SkipSilently"), ("", "Pass")],
    ],
)
def test_a_holding_is_not_zeroed_for_a_quantity_that_is_missing(feed, cases, is_filter):
    spec, checks = feed.spec("Holdings", MaxIngestionFailures=5), [feed.check("Open", *cases)]
    feed.run(spec, files=feed.rows(("G", APPLE, 1), ("G", BP, 2)))
    mapping = feed.mapping(holdings={"Filter": checks}) if is_filter else feed.mapping(DQChecks=checks)
    outcome = feed.run(spec, mapping, feed.rows(("G", APPLE, 5), ("G", BP, ""), ("I", APPLE, 3), ("I", BP, 0)))
    assert (outcome.status, outcome.failures) == ("Errored", {})
    assert feed.workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): 2, ("INCOME", APPLE): 3}


def test_a_holding_is_not_zeroed_by_a_flag_that_rests_on_a_missing_quantity(feed):
    feed.run(feed.spec("Holdings"), files=feed.rows(("G", APPLE, 1), ("G", BP, 2)))
    cases = [{"Condition": 'QtyValue gt "0"', "Result": "Y"}, {"Condition": "", "Result": "N"}]
    check = feed.check("Open", ('IsOpen eq "Y"', "Pass"), ("", "SkipSilently"))
    mapping = feed.mapping([{"Name": "IsOpen", "LogicalExpressions": cases}], holdings={"Filter": [check]})
    rows = feed.rows(("G", APPLE, 5), ("G", BP, ""), ("I", APPLE, 3), ("I", BP, 0))
    outcome = feed.run(feed.spec("Holdings", MaxIngestionFailures=5), mapping, rows)
    assert (outcome.status, outcome.failures) == ("Errored", {})
    assert feed.workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): 2, ("INCOME", APPLE): 3}


@pytest.mark.parametrize(
    "checks",
    [
        [[KEEPS_OPEN, ('QtyValue eq ""', "SkipSilently")]],
        [[('QtyValue gt "0" AND KindValue eq "Buy"', "Pass"), ("", "SkipSilently")]],
        [[('QtyValue gt "9"', "Fail"), ('KindValue eq "Buy"', "Pass"), ("", "SkipSilently")]],
        [[KEEPS_OPEN, ("", "SkipSilently")], [('KindValue eq "Total"', "SkipSilently"), ("", "Pass")]],
        [[('QtyValue gt "9"', "Fail"), ("", "Pass")], [('KindValue eq "Total"', "SkipSilently"), ("", "Pass")]],
    ],
)
def test_a_row_with_no_quantity_is_skipped_for_any_other_reason(feed, checks):
    mapping = feed.mapping(holdings={"Filter": [feed.check(f"C{at}", *cases) for at, cases in enumerate(checks)]})
    outcome = feed.run(feed.spec("Holdings"), mapping, feed.rows(("G", APPLE, 5), ("G", "", "", "", "Total")))
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 1, "skipped": 1})


@pytest.mark.parametrize("aggregator", [None, {"KeyValueSources": ["FundValue", "IsinValue"]}])
def test_the_row_of_an_unknown_fund_reaches_the_set_and_that_of_an_excluded_one_does_not(feed, left_out, aggregator):
    feed.workspace.seed({"portfolios": [feed.fund("CLOSED", "C", IsIncluded="false")]})
    mapping = feed.mapping(holdings={"Aggregator": aggregator} if aggregator else {})
    outcome = feed.run(
        feed.spec("Instruments", "Holdings"), mapping, feed.rows(("G", APPLE, 5), ("G.", BP, 2), ("C", BP, 3))
    )
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 1, "skipped": 2})
    [sentence] = set(outcome.report.attention)
    assert 'code "G.":' in sentence
    assert left_out == [(None, "G.", LUIDS[BP], 2, True)]
