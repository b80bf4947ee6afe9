"""Runs each task in a process of its own, as Airflow does, and kills it or fills its disk when told to.

It imports everything once and then forks. It runs no Polars query, since a fork lacks its parent's threads.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import date
from importlib import import_module
from itertools import count
from pathlib import Path

from airflow_rcf.connectors import lusid_client
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import resume_run, start_run
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.local import LocalStore

_LATE_IMPORTS = (
    "airflow.providers.ssh.hooks.ssh",
    "airflow.sdk.execution_time.task_runner",
    "airflow_rcf.books.local.book",
    "airflow_rcf.books.lusid.book",
    "httpcore",
    "httpx",
    "tenacity",
)
_WRITERS = tuple(f"airflow_rcf/{part}" for part in ("books/", "connectors/", "store/", "runs/journal", "flows/attempt"))
_HUNG_SECONDS = 180


@contextmanager
def worker():
    """A function that has a task carried out, and gives what came of it: its `end`, and what else it lived to say."""
    with subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def attempt(**task):
            print(json.dumps(task), file=server.stdin, flush=True)
            reply = {}
            while "exit" not in reply:
                reply |= json.loads(server.stdout.readline())
            return {"end": "killed" if reply["exit"] == -signal.SIGKILL else "crashed"} | reply

        yield attempt


class _Trap:
    """Counts `moments`, which are calls of the code that reads and writes, and springs soon after the one named."""

    def __init__(self, kind=None, moment=None, delay=0, room=0):
        self._kind, self._moment, self._delay, self._room = kind, moment, delay, room
        self.moments, self.was_full = count(), False
        signal.signal(signal.SIGXFSZ, lambda *_: setattr(self, "was_full", True))
        threading.settrace(self._see)
        sys.settrace(self._see)

    def _see(self, frame, *_):
        if any(part in frame.f_code.co_filename for part in _WRITERS) and next(self.moments) == self._moment:
            # With a delay, it can spring in the middle of a write or a call.
            threading.Timer(self._delay, self._spring).start() if self._delay else self._spring()

    def _spring(self):
        if self._kind == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (self._room, self._room))


def _carry_out(name, definition, store, run_id, day, trap, connections):
    os.environ |= {f"AIRFLOW_CONN_{id.upper()}": json.dumps(one) for id, one in connections.items()}
    definition, store, day = Path(definition), LocalStore(Path(store)), date.fromisoformat(day)
    try:
        if name == "start":
            dataflow, trap = load_dataflow(definition), _Trap(**trap)
            start_run(dataflow, store, run_id, Dates(day, day), Options())
        else:
            run, trap = resume_run(RunFolder.of(store, definition.stem, run_id), definition.parent), _Trap(**trap)
            write_report(run) if name == "report" else execute_step(run, run.step(name))
        reply = {"end": "finished"}
    except BaseException as error:
        reply = {"end": "stopped" if isinstance(error, Stop) else "failed", "why": f"{type(error).__name__}: {error}"}
    return reply | {"moments": next(trap.moments), "was_full": trap.was_full}


def _serve():
    answers = os.fdopen(os.dup(1), "w")
    sys.stdout = sys.stderr
    for module in _LATE_IMPORTS:
        import_module(module)
    lusid_client.FIRST_WAIT = 0.001
    for line in sys.stdin:
        if not (child := os.fork()):
            try:
                signal.alarm(_HUNG_SECONDS)
                # The limit on files' sizes would fall on a log too.
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                os.dup2(2, 1)
                print(json.dumps(_carry_out(**json.loads(line))), file=answers, flush=True)
            finally:
                os._exit(0)
        print(json.dumps({"exit": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
