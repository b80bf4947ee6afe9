"""LUSID's rules for names and values. Both books keep them, so a definition that works on one works on the other."""

import re
from dataclasses import replace
from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from airflow_rcf.expressions.errors import complain
from airflow_rcf.expressions.values import Value
from airflow_rcf.settings.names import fold

LUID = "LusidInstrumentId"
CURRENCY = "Currency"
CURRENCY_PREFIX = "CCY_"
UNKNOWN_INSTRUMENT = "LUID_ZZZZZZZZ"
UNIQUE_IDENTIFIER_TYPES = frozenset({LUID, CURRENCY, "ClientInternal", "Figi", "EdiKey", "QuotePermId"})
MOST_PROPERTIES = 100
LONGEST_NAME, LONGEST_LABEL, LONGEST_TEXT = 512, 1024, 256
ID_CHARACTERS = r"A-Za-z0-9@/+\-_*#;^&.?$£€¥"

_IDENTIFIER_TYPES = {fold(type): type for type in (*UNIQUE_IDENTIFIER_TYPES, "Isin", "Cusip", "Sedol", "Ticker", "RIC")}
_CODE = "[A-Za-z0-9_-]{1,64}"
_MINOR_UNITS = ["GBp", "ZAc", "ILa", "USd", "EUr"]


def _code(text: str) -> str:
    if not re.fullmatch(_CODE, text):
        raise ValueError(f'"{text}" must be 1 to 64 letters, digits, hyphens or underscores')
    return text


def _property_key(key: str) -> str:
    if not re.fullmatch(f"[A-Za-z]+/{_CODE}/{_CODE}", key):
        raise ValueError(f'"{key}" is not a property key. Write it as Domain/scope/code')
    return key


def _identifier_type(type: str) -> str:
    bare = re.sub("(?i)^Instrument/default/", "", type.strip())
    return _IDENTIFIER_TYPES.get(fold(bare)) or _code(bare)


Code = Annotated[str, AfterValidator(_code)]
PropertyKey = Annotated[str, AfterValidator(_property_key)]
IdentifierType = Annotated[str, AfterValidator(_identifier_type)]


def as_text(value: Value, longest: int = LONGEST_TEXT) -> Value:
    too_long = complain(value.trimmed.str.len_chars() > longest, f"{value.name} has over {longest} characters.")
    return replace(value, data=value.trimmed, parsed_number=None).failing(too_long)


def as_id(value: Value) -> Value:
    """A transaction id or an instrument identifier."""
    text = as_text(value)
    is_odd = text.data.str.contains(f"[^{ID_CHARACTERS}]")
    why = '" is not an id that LUSID takes: only letters, digits and @/+-_*#;^&.? are allowed, and no spaces.'
    return text.failing(complain(is_odd, f'{value.name} "', text.data, why))


def as_code(value: Value, longest: int = 64) -> Value:
    """A scope, a code, or a custom entity's identifier."""
    text = as_text(value, longest)
    why = '" may have only letters, digits, hyphens and underscores.'
    return text.failing(complain(text.data.str.contains("[^A-Za-z0-9_-]"), f'{value.name} "', text.data, why))


def as_currency(value: Value) -> Value:
    """Three letters, in capitals. Pence are not pounds, so `GBp` is refused."""
    if value.text.unique().str.contains("^[A-Z]{3}$").all():
        return replace(value, data=value.text)
    text = value.trimmed
    is_odd = ~text.str.contains("^[A-Za-z]{3}$") | text.is_in(_MINOR_UNITS)
    errors = complain(is_odd, f'{value.name} "', text, '" is not an ISO currency code.')
    return replace(value, data=text.str.to_uppercase()).failing(errors)


def currency_luids(type: str, identifiers: pl.Series) -> pl.Series:
    """`CCY_USD` is the currency whatever type it is given as, and so is `USD` given as a `Currency`."""
    text = pl.lit(identifiers)
    code = text.str.strip_prefix(CURRENCY_PREFIX)
    is_cash = code.str.contains("^[A-Za-z]{3}$") & ~code.is_in([*_MINOR_UNITS, "ZZZ"])
    is_cash &= pl.lit(type == CURRENCY) | (code != text)
    return pl.select(pl.when(is_cash).then(CURRENCY_PREFIX + code.str.to_uppercase())).to_series()
