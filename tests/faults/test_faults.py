"""Whatever befalls Tuesday's run, its retries leave what a clean run leaves. docs/faults.md has the method."""

import os
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from fake_tenant import Fault
from faults.feed import MONDAY, TUESDAY, LocalWorld, TenantWorld
from faults.worker import worker

from airflow_rcf.reporting.report import read_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.load import load_dataflow

FAULTS, SEED = int(os.environ.get("RCF_FAULTS", "12")), os.environ.get("RCF_FAULT_SEED", "0")
_MOST_FAULTS_A_TASK = 3


class Trial:
    """Takes runs through their tasks, and retries as Airflow would. `landed` counts the faults that were felt."""

    def __init__(self, world, sftp):
        self.world, self.sftp, self.landed = world, sftp, Counter()
        self.tasks = ["start", *(step.key for step in load_dataflow(world.definition).steps), "report"]
        self.moments, self.calls = {}, {}

    def run_cleanly(self, attempt, day):
        """Also learns where in each task a fault can fall."""
        for task in self.tasks:
            self.world.requests.clear()
            result = self._try(attempt, day, day, task)
            assert result["end"] == "finished", result
            self.moments[task], self.calls[task] = result["moments"], sorted({one.call for one in self.world.requests})
        return self.result_of(day)

    def run_with_faults(self, attempt, run_id, day, chance, is_alone):
        for task in self.tasks:
            for tries in count():
                fault = None
                if tries < _MOST_FAULTS_A_TASK and chance.random() < (0.75 if "Upsert" in task else 0.35):
                    fault = chance.choice(self._faults_for(task, is_alone))
                result, has_landed = (fault or self._spare)(attempt, (run_id, day, task), chance)
                print(run_id, task, fault and fault.__name__, has_landed, result)
                if has_landed:
                    self.landed[fault.__name__] += 1
                assert self.world.exports().items() <= self.whole_exports.items()
                if result["end"] == "finished":
                    break
                assert has_landed, result
                assert result["end"] in ("killed", "failed"), result
        return self.result_of(run_id)

    def result_of(self, run_id):
        outcome = self.world.result_of(read_report(RunFolder(self.world.store, f"runs/feed/{run_id}")))
        # A cancel that is made twice warns, the second time, that there was nothing to cancel.
        return outcome.status, outcome.counts, [one for one in outcome.problems if one["outcome"] != "warning"]

    def _faults_for(self, task, is_alone):
        uses_sftp = "Ingest" in task or "SinkFile" in task
        # The tenant cannot tell whose call it drops.
        uses_lusid = is_alone and bool(self.calls[task])
        return [self.kill, self.full_disk, *[self.sftp_cut] * 2 * uses_sftp, *[self.lusid_drop] * 3 * uses_lusid]

    def _try(self, attempt, run_id, day, task, trap=None, custodian=None):
        where = {"definition": str(self.world.definition), "store": str(self.world.book), "run_id": run_id, "day": day}
        connections = {"lusid_default": self.world.connection, "custodian": self.sftp.connection | (custodian or {})}
        return attempt(name=task, trap=trap or {}, connections=connections, **where)

    def _trap(self, kind, task, chance):
        return {"kind": kind, "moment": chance.randrange(self.moments[task]), "delay": chance.choice([0, 0.002, 0.02])}

    def _spare(self, attempt, at, chance):
        return self._try(attempt, *at), False

    def kill(self, attempt, at, chance):
        result = self._try(attempt, *at, self._trap("kill", at[-1], chance))
        return result, result["end"] == "killed"

    def full_disk(self, attempt, at, chance):
        room = chance.choice([0, 0, 300, 2000, 20_000])
        result = self._try(attempt, *at, self._trap("full", at[-1], chance) | {"room": room})
        return result, result.get("was_full")

    def sftp_cut(self, attempt, at, chance):
        with self.sftp.flaky(chance.randrange(chance.choice([4000, 30_000]))) as relay:
            return self._try(attempt, *at, custodian={"port": relay.port}), relay.cuts > 0

    def lusid_drop(self, attempt, at, chance):
        call, times = re.escape(chance.choice(self.calls[at[-1]])) + "$", chance.choice([1, 2, 2])
        self.world.tenant.faults[:] = [fault := Fault(call, times=times, after_commit=chance.random() < 0.7)]
        result = self._try(attempt, *at)
        self.world.tenant.faults.clear()
        return result, fault.times < times


@pytest.fixture(scope="module")
def workers():
    with worker() as first, worker() as second:
        yield first, second


@pytest.fixture(params=["local", "lusid"])
def world(request, tmp_path):
    return (
        LocalWorld(tmp_path) if request.param == "local" else TenantWorld(tmp_path, request.getfixturevalue("tenant"))
    )


def test_retries_leave_what_a_clean_run_leaves(world, sftp, workers, capsys):
    trial = Trial(world, sftp)
    trial.run_cleanly(workers[0], MONDAY)
    world.save()
    clean = trial.run_cleanly(workers[0], TUESDAY)
    assert clean[:2] == ("Completed", {"loaded": 71, "skipped": 36, "failed": 1})
    book, journal, trial.whole_exports = world.contents(), world.journal(), world.exports()

    for round in count():
        world.restore()
        chance = random.Random(seed := f"{SEED} {type(world).__name__} {round}")
        # The books start at different places, so that the shortest slice has a run alone and a pair.
        rival_day = [MONDAY, None, TUESDAY, None][(round + isinstance(world, TenantWorld)) % 4]
        with ThreadPoolExecutor(1) as pool:
            if rival_day:
                its_chance = random.Random(f"{seed} rival")
                rival = pool.submit(trial.run_with_faults, workers[1], "rival", rival_day, its_chance, is_alone=False)
                trial.landed["two_runs"] += 1
            assert trial.run_with_faults(workers[0], f"round{round}", TUESDAY, chance, not rival_day) == clean
        if rival_day:
            # Monday's counts depend on which run wrote first.
            assert rival.result() == clean if rival_day == TUESDAY else rival.result()[0] == "Completed"
        assert (world.contents(), world.exports()) == (book, trial.whole_exports)
        assert world.journal() == journal
        if trial.landed.total() >= FAULTS / 2:
            break
    with capsys.disabled():
        print(f"\n{type(world).__name__}: {trial.landed.total()} faults in {round + 1} rounds: {dict(trial.landed)}")
