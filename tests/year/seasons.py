"""Takes a world through its days, and keeps the score."""

import random
from collections import Counter, defaultdict

from year.desk import Desk
from year.feeds import FEEDS
from year.mishaps import LONGEST_OUTAGE, MISHAPS
from year.turn import Turn, Verdict
from year.world import World

_CALM_DAYS, _SHARE_OF_CALM_TURNS = 3, 0.1


def ordinary(turn):
    turn.load(turn.rows)
    assert not turn.is_loud, turn.story()
    assert turn.verdict() == Verdict.RIGHT, turn.story()


class Score:
    def __init__(self):
        self.verdicts, self.remedies, self.calm_turns = defaultdict(Counter), Counter(), 0

    def total(self, is_counted):
        return sum((found for one, found in self.verdicts.items() if one.is_counted == is_counted), Counter())

    def __str__(self):
        def line(name, found):
            return f"{name:50}" + "".join(f"{found[verdict]:9}" for verdict in Verdict)

        lines = [" " * 50 + "".join(f"{verdict.name.lower():>9}" for verdict in Verdict)]
        for is_counted, title in ((True, "Counted"), (False, "Beyond the rules")):
            lines.append(line(f"{title}: {self.total(is_counted).total()}", self.total(is_counted)))
            tried = [one for one in MISHAPS if one in self.verdicts and one.is_counted == is_counted]
            lines += [line(f"  {one.name}", self.verdicts[one]) for one in tried]
        return "\n".join([*lines, f"Remedies: {dict(self.remedies)}. Ordinary files in between: {self.calm_turns}."])


class Season:
    """A new world and a new book, in which most files come with a mishap."""

    def __init__(self, folder, worker, seed, length, score):
        self._desk, self._world = Desk(folder, worker), World(seed, length + LONGEST_OUTAGE)
        self._chance, self._length, self._score = random.Random(f"{seed} mishaps"), length, score
        self._decks = {feed: [] for feed in FEEDS}

    def turns(self):
        """Each is played when it is asked for."""
        done = dict.fromkeys(FEEDS, -1)
        for today in range(self._length):
            for feed in [feed for feed in FEEDS if done[feed] < today]:
                turn = Turn(self._desk, self._world, feed, today, self._chance)
                self._play(turn)
                done[feed] = turn.last_day
                yield turn

    def _play(self, turn):
        if turn.today == _CALM_DAYS - 1:
            turn.receive(turn.rows)
            self._desk.launch_into(None, turn.feed, turn.date, self._chance)
        elif turn.today < _CALM_DAYS or self._chance.random() < _SHARE_OF_CALM_TURNS:
            ordinary(turn)
            self._score.calm_turns += 1
        else:
            self._suffer(turn, self._draw(turn.feed))

    def _draw(self, feed):
        """As from a shuffled deck, so that every mishap comes up before any does again."""
        if not self._decks[feed]:
            self._decks[feed] = [one for one in MISHAPS if one.feed == feed]
            self._chance.shuffle(self._decks[feed])
        return self._decks[feed].pop()

    def _suffer(self, turn, mishap):
        mishap.befall(turn)
        verdict = turn.verdict()
        assert verdict <= mishap.worst, f"{mishap.name} was {verdict.name}.\n{turn.story()}"
        if verdict != Verdict.RIGHT or turn.runs[-1].is_errored:
            turn.remedy()
            assert turn.verdict() == Verdict.RIGHT, f"{mishap.name} was not put right.\n{turn.story()}"
        self._score.remedies.update(turn.remedies)
        if turn.has_happened:
            self._score.verdicts[mishap][verdict] += 1
