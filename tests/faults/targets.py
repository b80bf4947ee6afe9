"""What is fuzzed. Each target takes any text, and raises only if the product has a fault."""

import json
from contextlib import suppress
from pathlib import Path

import polars as pl

from airflow_rcf.definition.schedule.cron import parse_cron
from airflow_rcf.expressions.dates import read_dates
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.expressions.maps import Lookup
from airflow_rcf.expressions.sources import ValueSource
from airflow_rcf.expressions.values import Value
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import DefinitionError, Stop
from airflow_rcf.settings.names import fold
from airflow_rcf.settings.tokens import SAMPLE_TOKENS

_CELLS = [None, "0", "-1.5", "9" * 20, "1e-18", " a ", "true", "P1M", "0001-01-01", "9999-12-31T23:59:59-14:00"]
_PAIRS = pl.DataFrame([(a, b) for a in _CELLS for b in _CELLS], dict.fromkeys("AB", pl.String), orient="row")
_FOLDER = Path(__file__).parents[2] / "dags/dataflows"
_CAPTURE = "fund_administrator/instance.json"
EXAMPLES = {
    "broker_trades.json": "broker_trades.json",
    "custodian_positions.json": "custodian_positions.json",
    **dict.fromkeys(("instance.json", "control.json", "positions-mapping.json"), _CAPTURE),
}
"""Each example file, and the definition that leads to it."""
_WRONG = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    " ",
    "\0",
    "\ud800",
    "{{",
    "..",
    "SECRET:",
    [],
    [None],
    [[]],
    {},
    {"": {}},
]


def _value_source(**settings):
    try:
        source = ValueSource.of({"name": "Made", **settings})
    except Stop:
        return
    evaluator = Evaluator(Fields(_PAIRS), dict.fromkeys(_maps_of(source), Lookup("Kinds", {"a": "0"})))
    with suppress(Stop):
        value = source.evaluate(evaluator, ())
        assert len(value.text) == _PAIRS.height
        assert value.errors is None or len(value.errors) == _PAIRS.height


def _maps_of(source):
    return map(fold, source.expression.maps_read() if source.expression else ())


def formula(text):
    _value_source(expression=text)


def arithmetic(text):
    _value_source(mathematicalExpression=text)


def pattern(text):
    _value_source(columnReferences=["A"], valueConversion="RegexExtraction", regexPattern=text)


def date_format(text):
    _value_source(columnReferences=["A"], dateFormats=[text])


def date(text):
    value = Value(pl.Series([text]), name="Day")
    read = read_dates(value)
    assert read.data.count() or value.trimmed[0] is None or read.errors[0]


def tokens(text):
    # A setting turns a ValueError into a diagnostic.
    with suppress(ValueError):
        assert isinstance(SAMPLE_TOKENS.fill(text), str)


def cron(text):
    with suppress(ValueError):
        parse_cron(text)


def definition(example, text):
    try:
        load_dataflow(_FOLDER / EXAMPLES[example], {example: text})
    except DefinitionError as error:
        assert error.diagnostics  # noqa: PT017


def example_text(example):
    return (_FOLDER / EXAMPLES[example]).with_name(example).read_text()


def with_a_wrong_value(example, chance):
    """The example, with one value removed, or replaced by another of its own or by one of the wrong kind."""
    slots = list(_slots(top := [json.loads(example_text(example))]))
    (holder, key), (other, other_key) = chance.choice(slots), chance.choice(slots)
    if holder is not top and chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = chance.choice(_WRONG) if chance.random() < 0.7 else json.loads(json.dumps(other[other_key]))
    return json.dumps(top[0])


def _slots(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _slots(value)
