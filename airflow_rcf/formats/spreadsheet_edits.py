"""Tells a cell that someone retyped from one that a spreadsheet rewrote when it saved the file."""

import re
from decimal import Decimal
from typing import Literal

_SHORT_DATE = re.compile(r"[A-Z][a-z]{2}-[0-9]{2}|[0-9]{1,2}-[A-Z][a-z]{2}")
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?: (\d\d?):(\d\d)(:[\d.]+)?)?", re.ASCII)


def classify_edit(old: str | None, new: str | None, reason: str | None) -> Literal["typed", "respelt", "damaged"]:
    """How a cell went from `old` to `new`. One that its record failed for, as `reason` says, is taken as retyped."""
    if not (old and new):
        return "typed"
    is_zeroless = re.match("0[0-9]", old) and old.lstrip("0") == new
    was_fault, before, after = f'"{old}"' in (reason or ""), _number(old), _number(new)
    is_same = _is_same_date(old, new) or (before is not None and before == after and not re.match("0[0-9]", old))
    if not was_fault and (is_same or (new in ("TRUE", "FALSE") and new == old.upper())):
        return "respelt"
    is_cut = re.fullmatch("[0-9]{15}0+", new) and old[:14] == new[:14]
    # A CSV is saved as it is shown, which is in eleven characters.
    is_rounded = (
        before is not None
        and after is not None
        and len(new) < len(old) > 11
        and re.search("[.,]", old)
        and 0 < abs(before - after) <= max(abs(before), Decimal(1)) / 10**9
    )
    is_exponent = re.fullmatch(r"-?[0-9]([.,][0-9]+)?E\+[0-9]+", new)
    is_taken_for_date = not was_fault and _SHORT_DATE.fullmatch(new) and not _SHORT_DATE.fullmatch(old)
    return "damaged" if is_zeroless or is_cut or is_rounded or is_exponent or is_taken_for_date else "typed"


def _number(text: str) -> Decimal | None:
    text = text.replace(",", ".")
    return Decimal(text) if re.fullmatch(r"[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]{1,3})?", text) else None


def _is_same_date(old: str, new: str) -> bool:
    """A spreadsheet shows a date in its owner's order, with no padding or seconds, and perhaps with no century."""
    before, after = _DATE.fullmatch(old), _DATE.fullmatch(new)
    if not (before and after) or len(after[1]) == 4:
        return False
    a, b, c, *time = (int(part or 0) for part in before.groups()[:5])
    first, second, year, *new_time = (int(part or 0) for part in after.groups()[:5])
    readings = [(c, b, a), (b, c, a)] if len(before[1]) == 4 else [(a, b, c)]
    is_same_day = any((first, second) == one[:2] and year in (one[2], one[2] % 100) for one in readings)
    return is_same_day and time == new_time and after[6] in (None, before[6])
