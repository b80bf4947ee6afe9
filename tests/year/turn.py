"""One feed's turn on one day: what arrives, how the book is judged, and how the operator puts it right."""

from enum import IntEnum

from year.feeds import text_of


class Verdict(IntEnum):
    RIGHT = 0
    """The book equals the truth."""
    STOPPED = 1
    """It does not, but nothing wrong was written, and the run was loud."""
    NOTICED = 2
    """Something wrong was written, and the run was loud."""
    SILENT = 3
    """The book is not the truth, and the run said nothing."""


def judge(before, after, truth, is_loud):
    if after == truth:
        return Verdict.RIGHT
    if not is_loud:
        return Verdict.SILENT
    return Verdict.NOTICED if wrongly_written(before, after, truth) else Verdict.STOPPED


def wrongly_written(before, after, truth):
    """The keys that are neither as they were nor as they should be."""
    return [key for key in before | after if after.get(key) not in (before.get(key), truth.get(key))]


class Turn:
    """Mishaps are written in its terms."""

    def __init__(self, desk, world, feed, today, chance):
        self.desk, self.world, self.feed, self.today, self.chance = desk, world, feed, today, chance
        self.date, self.rows = world.days[today].date, self.rows_of(today)
        self.last_day = today
        """A backfill takes in some of the days that follow."""
        self.has_happened, self.retry = True, None
        self.runs, self.remedies, self._strays = [], [], []
        self._before = desk.read()

    def rows_of(self, day):
        return list(getattr(self.world.days[day], self.feed))

    def text(self, rows):
        return text_of(self.feed, rows)

    def receive(self, content, name=None):
        """`content` is rows or text. The file is named for today unless it is given a name."""
        self.desk.receive(self.feed, name or self.date, content if isinstance(content, str) else self.text(content))
        self._strays += [name] if isinstance(name, str) else []

    def run(self, date=None, dataflow=None, **options):
        self.runs.append(self.desk.launch(dataflow or self.feed, date or self.date, **options))

    def load(self, content):
        self.receive(content)
        self.run()

    def load_earlier_today(self, rows):
        """It sets the scene for a resend, and is not judged."""
        self.load(rows)
        self.runs.clear()
        self._before = self.desk.read()

    @property
    def truth(self):
        return self.world.truth(self.feed, self.last_day)

    @property
    def is_loud(self):
        return any(run.is_loud for run in self.runs)

    def verdict(self):
        book = self.desk.read()
        assert book | {self.feed: None} == self._before | {self.feed: None}, "A feed wrote outside its own table."
        return judge(self._before[self.feed], book[self.feed], self.truth, self.is_loud)

    def remedy(self):
        """Retry a task that died. Or else undo what was wrong, load the right file, and approve it if it is held."""
        if self.retry:
            self.runs.append(self.retry())
            self.remedies.append("retry")
            return
        if wrongly_written(self._before[self.feed], self.desk.read()[self.feed], self.truth):
            self.run(undo=self.runs[-1].folder, reason="Wrong file")
            self.remedies.append("undo")
            assert self.desk.read() == self._before, f"The undo did not put the book back.\n{self.story()}"
        for name in self._strays:
            self.desk.remove(self.feed, name)
        self.load(self.rows)
        self.remedies.append("right file")
        if self.runs[-1].is_errored:
            self.run(approve=self.runs[-1].folder, reason="The sender confirms it")
            self.remedies.append("approve")
        assert not self.runs[-1].is_errored, f"The remedy failed.\n{self.story()}"

    def story(self):
        """For a failure's message."""
        book, truth = self.desk.read()[self.feed], self.truth
        wrong = [key for key in book | truth if book.get(key) != truth.get(key)]
        differences = (f"{key} is {book.get(key)}, and should be {truth.get(key)}" for key in wrong[:5])
        return "\n".join([f"{self.feed} on {self.date}", *(run.words for run in self.runs), *differences])
