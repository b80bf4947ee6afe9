"""An operator's desk: files arrive in a folder, and dataflows are run, approved and undone."""

from itertools import count
from typing import NamedTuple

from harness import Workspace
from year.feeds import FEEDS, SEED, definition, read_book

from airflow_rcf.books.local.database import session
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop

_FILES_KEPT = 3


class Ran(NamedTuple):
    folder: str | None
    """None if the run was refused."""
    is_errored: bool
    is_loud: bool
    words: str

    @classmethod
    def of(cls, report):
        is_errored = report.status == "Errored"
        words = " ".join([f"{report.folder} for {report.run_date}:", report.message, *report.attention])
        return cls(report.folder, is_errored, is_errored or bool(report.attention), words)


class Desk(Workspace):
    def __init__(self, folder, worker=None):
        """`worker` carries out the tasks that are to be killed."""
        super().__init__(folder)
        self.seed(SEED)
        self._contents = None
        self._worker, self._moments, self._run_ids = worker, {}, (f"run{number}" for number in count())
        # Each feed has a twin, such as another custodian's, for files to go astray in.
        names = {name: feed for feed in FEEDS for name in (feed, f"other-{feed}")}
        self._paths = {name: self.define(definition(feed, name), f"{name}.json") for name, feed in names.items()}
        self._dataflows = {name: load_dataflow(path) for name, path in self._paths.items()}

    def receive(self, feed, name, text):
        """The sender clears away all but its last few files."""
        self.put({f"{feed}/{name}.csv": text})
        for old in sorted((self.drive / feed).iterdir(), key=lambda path: path.stat().st_mtime)[:-_FILES_KEPT]:
            old.unlink()

    def remove(self, feed, name):
        (self.drive / feed / f"{name}.csv").unlink(missing_ok=True)

    def launch(self, dataflow, day, **options):
        try:
            run = self._start(dataflow, day, **options)
        except Stop as refusal:
            return Ran(None, True, True, str(refusal))
        ran = Ran.of(run_all(run))
        assert " failed with " not in ran.words, f"A crash is loud, but it is no rule's work: {ran.words}"
        return ran

    def launch_into(self, fault, feed, day, chance):
        """A run whose sink is killed, or finds its disk full. Also gives whether it felt that, and a way to retry.

        With no fault, it learns where one can fall.
        """
        run = self._start(feed, day)
        *earlier, sink = run.steps
        for step in earlier:
            execute_step(run, step)
        trap = {}
        if fault:
            trap = {"kind": fault, "moment": chance.randrange(self._moments[feed])}
            trap |= {"delay": chance.choice([0, 0.002, 0.02]), "room": chance.choice([0, 0, 300, 2000, 20_000])}
        result = self._worker(
            name=sink.key,
            definition=str(self._paths[feed]),
            store=str(self.book),
            run_id=run.folder.name,
            day=str(day),
            trap=trap,
            connections={"lusid_default": {"conn_type": "rcf_local", "host": str(self.book)}},
        )
        was_felt = result["end"] == "killed" or result.get("was_full", False)
        assert result["end"] == "finished" or (was_felt and result["end"] in ("killed", "failed")), result
        if not fault:
            self._moments[feed] = result["moments"]
        with session(self.book):  # opening the book rolls back a write that was cut short
            pass

        def retry():
            self._contents = None
            execute_step(run, sink)
            return Ran.of(write_report(run))

        return Ran.of(write_report(run)), was_felt, retry

    def read(self):
        """Opening the book is slow, so it is read again only once a run may have changed it."""
        self._contents = self._contents or read_book(self.book)
        return self._contents

    def _start(self, name, day, **options):
        self._contents = None
        dataflow, run_id = self._dataflows[name], next(self._run_ids)
        return start_run(dataflow, self.store, run_id, Dates(day, day), Options(**options), self.book)
