from harness import pipeline, read, trades, write

from scripts.local_airflow import wait_for

LUSID_ID = "6f1c2a34-0000-4000-8000-000000000001"


def test_each_delivery_starts_a_run_which_emits_an_asset_and_chains_another(scheduler, workspace):
    chain = {"action": "RunIntegration", "triggerOn": "OnSuccess", "targetInstance": LUSID_ID}
    first = pipeline(read(), write(), pollSeconds=10) | {"triggers": [{"type": "File"}], "postProcessTasks": [chain]}
    second = pipeline(read("/out.json", parserType="Json"), write("/COBDATE:yyyyMMdd.json"))
    scheduler.define(first | {"name": "landing"}, second | {"name": "onward", "id": LUSID_ID}, workspace=workspace)

    def events():
        return scheduler.api("GET", "assets/events?source_dag_id=landing")["asset_events"]

    for count, quantity in enumerate((5, 7), 1):
        workspace.put({"in.csv": trades(("T1", quantity))})
        onward = wait_for("the chained run", lambda count=count: scheduler.runs("onward")[count - 1 :])[0]
        assert scheduler.final_state("onward", onward["dag_run_id"]) == "success"
        run_date = events()[-1]["extra"]["run_date"]
        assert workspace.exported(f"{run_date.replace('-', '')}.json")[0]["Qty"] == str(quantity)
    scheduler.api("PATCH", "dags/landing.watch", {"is_paused": True})
    assert scheduler.final_state("landing", scheduler.trigger("landing", dry_run=True)) == "success"
    assert [event["uri"] for event in events()] == ["rcf/landing/load.SinkFile-1"] * 2
    assert (len(scheduler.runs("landing")), len(scheduler.runs("onward"))) == (3, 2)
