""".NET date formats, which LUSID uses in tokens and in `dateFormats`."""

import re
from datetime import date

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PIECE = re.compile(r"""(y+|M+|d+|H+|h+|m+|s+|f+|F+|t+|z+|K|Z)|'([^']*)'|"([^"]*)"|\\?(.)""")


def pieces(format: str) -> list[tuple[str, str]]:
    """The format as (specifier, literal text) pairs, one of each pair being empty."""
    return [(specifier, "".join(literal)) for specifier, *literal in _PIECE.findall(format)]


def format_date(day: date, format: str) -> str:
    """The date at midnight UTC, in English whatever the locale."""
    month, weekday = MONTHS[day.month - 1], DAYS[day.weekday()]
    spelt = {
        "yyyy": f"{day.year:04}",
        "yy": f"{day.year % 100:02}",
        "MMMM": month,
        "MMM": month[:3],
        "MM": f"{day.month:02}",
        "M": str(day.month),
        "dddd": weekday,
        "ddd": weekday[:3],
        "dd": f"{day.day:02}",
        "d": str(day.day),
        "HH": "00",
        "mm": "00",
        "ss": "00",
        "fff": "000",
        "Z": "Z",
        "K": "Z",
        "zzz": "+00:00",
    }
    used = {specifier for specifier, _ in pieces(format) if specifier}
    if not used or used - set(spelt) or re.search("YY|DD", format) or ("mm" in used and "HH" not in used):
        raise ValueError(f'"{format}" is not a date format. Write it as .NET does, such as yyyyMMdd.')
    return "".join(spelt.get(specifier, literal) for specifier, literal in pieces(format))
