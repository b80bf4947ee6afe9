import json

from harness import (
    APPLE,
    BP,
    find_instruments,
    find_portfolios,
    load_holdings,
    load_trades,
    pipeline,
    positions,
    processor,
    read,
    trades,
)

from airflow_rcf.reporting.page import report_page
from airflow_rcf.reporting.page.diagram import draw
from airflow_rcf.reporting.reasons import by_reason, searched_problems

TRADES = pipeline(read(rowIdentifierField="Ref"), find_portfolios(), find_instruments(), load_trades())
HOLDINGS = pipeline(read(), find_portfolios(), find_instruments(), load_holdings())
HOSTILE = "</script><script>document.title='ran'</script>"


def test_failures_are_grouped_by_what_went_wrong_and_not_by_value(workspace):
    report = workspace.run(TRADES, trades(("A", 1, "GROWTH", "XS1"), ("B", "x"), ("C", "y"), ("D", 4))).report
    reasons = by_reason(searched_problems(report, workspace.store), 1)
    assert [(one.count, one.text) for one in reasons] == [
        (2, 'Qty "…" is not a number.'),
        (1, 'No instrument has the Isin "XS1".'),
    ]
    assert [example["place"] for example in reasons[0].examples] == ["/in.csv:3"]


def test_the_terminal_report_has_steps_files_and_portfolios(workspace, rcf):
    workspace.run(HOLDINGS, positions(("GROWTH", APPLE, "\x1b[2J"), ("INCOME", BP, 2)))
    out = rcf("report", "--local", workspace.book).out
    assert "Portfolios held back:\n  Fund/GROWTH: /in.csv:2 could not be loaded" in out
    assert "Portfolios loaded:\n  Fund/INCOME" in out
    assert "/in.csv: 2 records" in out
    assert "InstrumentResolver-1  PortfolioResolver-1" in out
    assert "\x1b" not in out
    assert json.loads(rcf("report", "feed", "--local", workspace.book, "--json").out)["counts"]["failed"] == 1


def test_a_search_looks_in_the_source_rows(workspace, rcf):
    workspace.run(TRADES, trades(("A", "x", "GROWTH", APPLE), ("B", "y", "INCOME", BP), ("C", "z", "GROWTH", BP)))
    failed = rcf("report", "--local", workspace.book, "--search", f"growth {BP}").out.partition("Failed records:")[2]
    assert [line for line in (2, 3, 4) if f"/in.csv:{line}" in failed] == [4]


def test_with_no_run_there_is_no_report(workspace, rcf):
    printed = rcf("report", "--local", workspace.book)
    assert (printed.status, printed.err) == (2, "The store has no run yet.\n")


def test_the_page_stays_small_with_100000_failures_and_finds_the_last(workspace):
    report = workspace.run(TRADES, trades(*((f"T{at}", f"x{at}") for at in range(100_000)))).report
    page = report_page(report, workspace.store, "", "failed.csv", "run")
    assert len(page) < 100_000
    assert "and 99,900 more" in page
    assert "/in.csv:100001" in report_page(report, workspace.store, "t99999", "failed.csv", "run")


def test_a_run_that_stopped_and_a_dry_run_each_have_a_page(workspace):
    stopped = report_page(workspace.run(HOLDINGS).report, workspace.store, "", "")
    assert "No file matches /in.csv" in stopped
    assert "not run" in stopped
    dry = workspace.run(HOLDINGS, positions(("GROWTH", APPLE, 1)), is_dry=True).report
    assert "1 of 1 record would load" in report_page(dry, workspace.store, "", "")


def test_no_two_boxes_of_the_diagram_overlap(workspace):
    steps = (
        processor("Ingest", writes="a", sourceType="Drive", path="/in.csv"),
        processor("Ingest", writes="b", sourceType="Drive", path="/in.csv"),
        processor("MapTransform", reads="a", writes="c"),
        processor("MapTransform", reads="c", writes="d"),
        processor("Merge", reads=["a", "b", "d"]),
    )
    diagram = draw(workspace.run(pipeline(*steps), "A,B\n1,2\n").report.steps, {})
    assert len({(box.x, box.y) for box in diagram.boxes}) == 5
    assert [arrow.count for arrow in diagram.arrows] == ["1"] * 5


def test_the_saved_page_searches_and_downloads_with_no_server(workspace, rcf, browser, tmp_path):
    workspace.run(TRADES, trades(("A", HOSTILE), ("B", "y", "INCOME", BP)))
    rcf("report", "--local", workspace.book, "--html", file := tmp_path / "report.html")
    page, asked, refused = browser.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: refused.append(message.text))
    page.goto(file.as_uri())
    assert (asked, refused) == ([file.as_uri()], [])
    assert page.title() == "feed for 2026-03-02: Errored"
    assert HOSTILE in page.inner_text(".reason")
    page.get_by_label("Search").fill("income")
    assert page.locator(".reason tr:visible .place").all_inner_texts() == ["/in.csv:3"]
    with page.expect_download() as download:
        page.get_by_text("Download the failed records").click()
    assert HOSTILE in download.value.path().read_text()


def test_the_plan_is_summed_over_steps_and_each_has_a_share_of_the_changes(workspace):
    booking = find_portfolios(), find_instruments(), load_trades()
    files = {"many.csv": trades(*((f"T{at}", 1) for at in range(300))), "one.csv": trades(("LAST", 1))}
    report = workspace.run(pipeline(read("/many.csv"), *booking, read("/one.csv"), *booking), files).report
    assert report.plan == {"transactions": {"new": 301, "changed": 0, "removed": 0, "unchanged": 0}}
    assert (len(report.changes), "LAST" in report.changes[-1], report.attention) == (200, True, [])


def test_records_that_did_not_load_need_attention(workspace):
    report = workspace.run(HOLDINGS, positions(("GROWTH", APPLE, "x"), ("GROWTH", BP, 2))).report
    assert (report.attention, report.held) == (["Some records did not load: 1 failed, 1 pending."], {})


def test_the_page_shows_what_is_held_and_then_who_approved_it(workspace, held_run):
    page = report_page(held_run.report, workspace.store, "", "")
    assert "Changes to holdings are held." in page.partition("Needs attention")[2]
    assert f"rcf approve {held_run.report.folder}" in page
    assert "held: zeroed holding Fund/GROWTH" in page
    approval = workspace.run(held_run.feed, approve=held_run.report.folder, user="<b>ann", reason=HOSTILE).report
    page = report_page(approval, workspace.store, "", "")
    assert f"Approval of {held_run.report.folder}, by &lt;b&gt;ann. Reason: &lt;/script&gt;" in page
    assert ("zeroed holding Fund/GROWTH" in page, "Needs attention" in page, HOSTILE in page) == (True, False, False)
