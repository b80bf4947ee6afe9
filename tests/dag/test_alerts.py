from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from harness import pipeline, read, write


@dataclass
class DagRun:
    run_after: datetime
    run_type: str = "scheduled"


def test_must_start_by_holds_for_scheduled_runs_due_earlier_on_its_days(dags_of):
    rule = {"type": "MustStartBy", "timeOfDay": "07:00", "timeZone": "GMT Standard Time", "daysOfWeek": ["monday"]}
    (alert,) = dags_of(pipeline(read(), write()) | {"alertRules": [rule]})["feed"].deadline

    def deadline(day, hour, **run):
        return alert.reference._evaluate_with(
            session=None, dagrun=DagRun(datetime(2026, 6, day, hour, tzinfo=UTC), **run)
        )

    assert deadline(1, 5) == datetime(2026, 6, 1, 6, tzinfo=UTC)
    assert [deadline(2, 5), deadline(1, 17), deadline(1, 5, run_type="backfill")] == [None] * 3


@pytest.mark.parametrize(("state", "mails"), [("running", 1), ("failed", 0)])
def test_max_duration_tells_only_of_a_run_that_is_still_going(dags_of, smtp, state, mails):
    from airflow_rcf.dag.alerts import still_running

    to, rules = f"{state}@example.test", {"alertRules": [{"type": "MaxDuration", "maxMinutes": 10}]}
    (alert,) = dags_of(pipeline(read(), write(), mailTo=to) | rules)["feed"].deadline
    run = {"dag_id": "feed", "dag_run_id": "r", "state": state, "run_type": "manual", "conf": {}}
    still_running({"dag_run": run}, **alert.callback.kwargs)
    assert alert.interval.total_seconds() == 600
    assert [mail["Subject"] for mail in smtp.sent_to(to)] == ["[Low] feed has taken more than 10 minutes"] * mails
