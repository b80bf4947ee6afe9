"""What can be said of a run that did not reach its end. The journal knows, even where no receipt was left."""

from airflow_rcf.plans.plan import describe_counts
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.journal import Journal
from airflow_rcf.runs.start import Start
from airflow_rcf.store.base import Damaged


def describe_unfinished(folder: RunFolder) -> list[str]:
    """Sentences about a run that has no report."""
    start = folder.read_start()
    return [
        f"The run {folder}, for {start.dates.run_date}, did not finish. It began at {start.began:%F %T} UTC, "
        "and was killed, unless it is still running.",
        *journal_writes(folder, start),
    ]


def journal_writes(folder: RunFolder, start: Start) -> list[str]:
    """A sentence for each write that the run began."""
    sentences = []
    for journal in Journal.all(folder.store):
        try:
            entries = journal.read_entries()
        except Damaged as error:
            sentences.append(str(error))
            continue
        sentences += [_sentence(one) for one in entries if (one.run, one.attempt) == (folder.key, start.attempt)]
    return sentences or ["The journal shows no write to the book."]


def _sentence(entry: Entry) -> str:
    if entry.is_done:
        return f"The run wrote {describe_counts(entry)}."
    return f"The run was writing {describe_counts(entry)}, and some or all of them may be in the book."
