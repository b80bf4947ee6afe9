"""Whatever is written in a definition gives a diagnostic or a failed record, and never a traceback."""

import pytest
from faults import targets
from hypothesis import example, given, settings
from hypothesis import strategies as st

from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import DefinitionError

pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

NOISE = st.text(max_size=2)
FIELDS = st.sampled_from(["A", "B", "[A]", "Absent"])
NUMBERS = st.sampled_from(["0", "1", "2", ".5", "-1", "7.", "1e3", "1e19", "1e-19", "1e999999999", "9" * 20, "٣"])
LITERALS = NUMBERS | st.sampled_from(
    ["''", "'a'", "'$1'", "' 12 '", "'P1D'", "'P99999999999Y'", "true", "2026-02-30", "9999-12-31", "2026-03-02T25:00Z"]
)


def spelt(template, *parts):
    return st.builds(template.format, *parts)


def words(*listed):
    return st.sampled_from(listed)


def soup(*pieces):
    return st.lists(words(*pieces) | NOISE, max_size=8).map("".join)


def larger(formula):
    operators = words("+", "-", "*", "/", "^", "eq", "!=", "gt", "lte", "and", "or", "contains", "not startswith")
    return st.one_of(
        spelt("({} {} {})", formula, operators, formula),
        spelt("{}({})", words("abs", "round", "toNumber", "toString", "toUpper", "trim", "-", "not "), formula),
        spelt("{}({}, {})", words("concat", "coalesce", "average", "round"), formula, formula),
        spelt("{}({}: {}={})", words("map", "replace"), formula, LITERALS | words("default"), formula),
        spelt("(if {} then {} else {})", formula, formula, formula),
        spelt("({} in ({}, {}))", formula, LITERALS | FIELDS, LITERALS),
        spelt("({} {})", formula, words("exists", "not exists", "InMapKeys Kinds", "InMapValues Kinds")),
    )


FORMULAS = st.recursive(FIELDS | LITERALS, larger, max_leaves=5)


@settings(max_examples=150)
@given(FORMULAS | soup("A", " eq ", "(", ")", "'", "[", "]", ",", ":", "map", " in ", "-", "1"))
def test_formulas(text):
    targets.formula(text)


@given(st.recursive(FIELDS | NUMBERS, lambda sum: spelt("({} {} {})", sum, words(*"+-*/"), sum), max_leaves=4))
def test_arithmetic(text):
    targets.arithmetic(text)


@given(
    soup("(", ")", "(?<n>", "(?=", "(?<!", "(?i)", "[", "]", "\\", "\\1", "\\d", "\\p{L}", "*", "+", "{9999}", "|", "a")
)
@example("(?0)")
def test_patterns(text):
    targets.pattern(text)


@settings(max_examples=300)
@given(
    soup("{{", "}}", "COBDATE:", "FILEDATE:", "DATE:T", "-9999:", "+1:", "SECRET:", "id", ".extra.", "yyyy", "MM", "'")
)
@example("COBDATE:yyyy_" + "M" * 60 + "x")
def test_tokens(text):
    targets.tokens(text)


@given(
    soup("HH", "h", "mm", "ss", "fff", "FF", "tt", "zzz", "K", "ddd", "'", "\\", " ", "<", "#", "(", "/"), st.booleans()
)
def test_date_formats(more, is_first):
    targets.date_format(f"{more}yyyyMMdd" if is_first else f"d/MMM/yy{more}")


@settings(max_examples=100)
@given(st.lists(soup("*", "?", "L", "W", "#", "-", "/", ",", "0", "1", "31", "MON") | words("*", "?", "1"), max_size=7))
def test_cron_expressions(fields):
    targets.cron(" ".join(fields))


@pytest.mark.parametrize("file", targets.EXAMPLES)
@given(chance=st.randoms(use_true_random=True))
def test_definitions(file, chance):
    targets.definition(file, targets.with_a_wrong_value(file, chance))


@pytest.mark.parametrize(
    "text",
    [
        '{"integrationType": "record-capture-framework", "details": {"controlFilename": "\\u0000"}}',
        '{"tasks": [{"name": "a", "processors": [{"processorType": "Filter", "config": {"keepWhen": "\\ud800"}}]}]}',
    ],
)
def test_characters_that_are_not_text_get_a_diagnostic(tmp_path, text):
    with pytest.raises(DefinitionError, match=r"is not a file name|cannot be read"):
        load_dataflow(tmp_path / "a.json", {"a.json": text})
