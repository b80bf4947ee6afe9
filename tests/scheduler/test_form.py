from harness import APPLE, BP, pipeline, positions, read, tolerant_holdings, trades, write

from scripts.local_airflow import wait_for


def test_a_run_is_triggered_from_the_form(scheduler, workspace, browser):
    workspace.put({"20260302.csv": trades(("T1", 5), ("T2", 7))})
    definition = pipeline(read("/COBDATE:yyyyMMdd.csv"), write())
    dag = scheduler.define(
        definition | {"name": "By hand", "description": "Trades from <b>Acme</b>"}, workspace=workspace
    )
    page = browser.new_page(locale="en-US", viewport={"width": 1400, "height": 1200})
    page.set_default_timeout(90_000)
    page.goto(f"{scheduler.airflow.url}/dags/{dag}")
    page.fill("input[name=username]", "admin")
    page.fill("input[name=password]", scheduler.airflow.password)
    page.click("button[type=submit]")
    page.get_by_test_id("markdown-button").click()
    page.get_by_text("Trades from <b>Acme</b>").first.wait_for()
    page.reload()
    page.get_by_test_id("trigger-dag-button").click()
    page.fill("[name=element_run_date]", "2026-03-02")
    page.fill("[name=element_row_limit]", "1")
    page.locator("textarea[name=element_replay]").click()
    page.get_by_text("Approve, undo or search").wait_for()
    page.get_by_test_id("trigger-dag-submit").click()
    (run,) = wait_for("the run", lambda: scheduler.runs(dag))
    assert scheduler.final_state(dag, run["dag_run_id"]) == "success"
    assert [row["Ref"] for row in workspace.exported()] == ["T1"]


def test_the_latest_run_is_approved_in_the_name_of_whoever_triggered(scheduler, workspace):
    dag = scheduler.define(tolerant_holdings(maxZeroedPercent=10) | {"name": "Approved"}, workspace=workspace)
    days = {"2026-03-01": [("GROWTH", APPLE, 1), ("GROWTH", BP, 1)], "2026-03-02": [("GROWTH", APPLE, 5)]}
    states = []
    for day, rows in days.items():
        workspace.put({"in.csv": positions(*rows)})
        states.append(scheduler.final_state(dag, scheduler.trigger(dag, run_date=day)))
    approval = scheduler.trigger(dag, approve="latest", reason="Checked")
    assert [*states, scheduler.final_state(dag, approval)] == ["success", "failed", "success"]
    assert (scheduler.report(dag, approval).user, workspace.holdings) == ("admin", {("GROWTH", APPLE): 5})
