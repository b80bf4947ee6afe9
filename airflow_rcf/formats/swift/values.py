"""SWIFT's spellings of numbers and dates."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from airflow_rcf.formats.swift.messages import Damaged, Record

AMOUNT = r"[0-9]{1,30},[0-9]{0,30}"
NUMBERS = ("Quantity", "Price", "Amount", "OpeningBalance", "ClosingBalance")


def parts(pattern: str, text: str, tag: str) -> tuple[str, ...]:
    if found := re.fullmatch(pattern, text):
        return found.groups("")
    raise Damaged(f'The field :{tag}: cannot be "{text[:100]}".')


def number(digits: str, is_negative: object = False) -> str:
    whole, _, fraction = digits.partition(",")
    text = (whole.lstrip("0") or "0") + (f".{fraction}" if fraction else "")
    return f"-{text}" if is_negative and digits.strip("0,") else text


@lru_cache(4096)
def day(digits: str) -> str:
    """Of six digits, a year from 80 up is in the last century."""
    century = "" if len(digits) == 8 else "19" if digits >= "80" else "20"
    try:
        return date.fromisoformat(century + digits).isoformat()
    except ValueError:
        raise Damaged(f'"{digits}" is not a date.') from None


@lru_cache(4096)
def nearest_day(month_and_day: str, near: str) -> str:
    anchor, days = date.fromisoformat(near), []
    for year in (anchor.year, anchor.year - 1, anchor.year + 1):
        try:
            days.append(date(year, int(month_and_day[:2]), int(month_and_day[2:])))
        except ValueError:
            continue
    if not days:
        raise Damaged(f'"{month_and_day}" is not a month and a day.')
    return min(days, key=lambda candidate: abs(candidate - anchor)).isoformat()


def joined(pairs: Iterable[tuple[str, str]], delimiter: str) -> Record:
    sets: dict[str, list[str]] = {}
    for name, text in pairs:
        sets.setdefault(name, []).append(text)
    return {name: delimiter.join(texts) for name, texts in sets.items()}
