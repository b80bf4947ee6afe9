from harness import pipeline, read, trades, write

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
    page.get_by_test_id("trigger-dag-submit").click()
    (run,) = wait_for("the run", lambda: scheduler.runs(dag))
    assert scheduler.final_state(dag, run["dag_run_id"]) == "success"
    assert [row["Ref"] for row in workspace.exported()] == ["T1"]
