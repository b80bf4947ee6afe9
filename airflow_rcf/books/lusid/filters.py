"""Filters that name ids. LUSID ignores case in them, so check what they find."""

import re
from collections.abc import Iterable

from airflow_rcf.books.limits import ID_CHARACTERS

_LONGEST_FILTER = 512
_ID = re.compile(f"[{ID_CHARACTERS}=]+")


def id_filters(field: str, ids: Iterable[str]) -> list[str]:
    """An id that LUSID would not have taken is left out, since it might break the filter."""
    lists = id_lists([id for id in sorted(ids) if _ID.fullmatch(id)], _LONGEST_FILTER - len(f"{field} in "))
    return [f"{field} in " + ",".join(f"'{id}'" for id in some) for some in lists]


def id_lists(ids: Iterable[str], longest: int = _LONGEST_FILTER) -> list[list[str]]:
    """Lists short enough for a URL."""
    lists: list[list[str]] = []
    room = 0
    for id in ids:
        if room < len(id) + 3:
            lists.append([])
            room = longest
        lists[-1].append(id)
        room -= len(id) + 3
    return lists
