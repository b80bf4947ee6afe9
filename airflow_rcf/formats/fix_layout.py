"""What a FIX message's tags are called, and which values belong to which member of a repeating group."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache
from importlib.resources import files
from itertools import pairwise

_DATA = "91 96 213 349 351 353 355 357 359 361 363 365 446 619 622 1185 1278 1281 1283 1398 1402 1404 1469"
LENGTH_OF_DATA = {"93": "89"} | {str(int(tag) - 1): tag for tag in _DATA.split()}
"""A data field may hold separators, so the field before it gives its length."""

_MEMBERS = {
    "78": {"79", "80", "467", "661", "736"},
    "136": {"137", "138", "139", "891"},
    "232": {"233", "234"},
    "268": {"269", "270", "271", "272", "273", "278", "290"},
    "382": {"337", "375", "437", "438", "655"},
    "453": {"447", "448", "452", "802", "523", "803"},
    "454": {"455", "456"},
    "539": {"524", "525", "538", "804", "545", "805"},
    "702": {"703", "704", "705", "706"},
    "753": {"707", "708", "1055"},
    "768": {"769", "770", "771"},
    "802": {"523", "803"},
}
"""Nothing in a message marks where a group's last member ends. For the common groups, this does."""


@cache
def _dictionary() -> dict[str, list[str]]:
    lines = files(__package__).joinpath("fix_fields.txt").read_text("ascii").splitlines()
    return {tag: names for tag, *names in map(str.split, lines) if tag != "#"}


def names_of(tag: str) -> list[str]:
    """The field's name, and then the others that it can be read by."""
    return [*_dictionary().get(tag, ()), f"Tag{tag}"]


def layout(tags: tuple[str, ...]) -> dict[str, list[int | None]]:
    """Where each tag's values are. None keeps the place of a group member that lacks the tag."""
    positions: dict[str, list[int]] = defaultdict(list)
    for at, tag in enumerate(tags):
        positions[tag].append(at)
    spans: dict[str, list[range]] = {}
    owners: dict[str, str] = {}
    for count in [tag for tag in positions if re.match("No[A-Z]", names_of(tag)[0])]:
        limits = pairwise([*positions[count], len(tags)])
        spans[count] = [span for at, limit in limits for span in _members(tags, positions, at, limit)]
        # An inner group comes later, and takes its tags from the outer.
        owners |= {tags[at]: count for span in spans[count] for at in span}
    return {tag: _slots(found, spans[owners[tag]] if tag in owners else []) for tag, found in positions.items()}


def _members(tags: tuple[str, ...], positions: dict[str, list[int]], at: int, limit: int) -> list[range]:
    """Each member begins with the tag that follows the count."""
    if at + 1 == limit:
        return []
    starts = _within(positions[tags[at + 1]], range(at + 1, limit))
    known = {*tags[at + 1 : starts[-1]], *_MEMBERS.get(tags[at], ())}
    end = next((after for after in range(starts[-1] + 1, limit) if tags[after] not in known), limit)
    return [range(start, stop) for start, stop in pairwise([*starts, end])]


def _slots(found: list[int], spans: list[range]) -> list[int | None]:
    slots: list[int | None] = []
    for span in spans:
        slots += _within(found, span) or [None]
    return slots if len(slots) - slots.count(None) == len(found) else list(found)


def _within(found: list[int], span: range) -> list[int]:
    return found[bisect_left(found, span.start) : bisect_left(found, span.stop)]
