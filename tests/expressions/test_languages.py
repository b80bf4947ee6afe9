from datetime import UTC, datetime

import polars as pl
import pytest

from airflow_rcf.expressions.dates import read_dates
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.expressions.maps import Lookup
from airflow_rcf.expressions.syntax import parse
from airflow_rcf.expressions.values import Value

ROW = {"Qty": "12", "Flat": "0.0", "Code": "0042", "Kind": " Bond", "None": None, "Day": "2026-03-02", "Odd": "n/a"}


def evaluator():
    frame = pl.DataFrame([ROW | {"Net Cash": "3"}], schema=dict.fromkeys([*ROW, "Net Cash"], pl.String))
    return Evaluator(Fields(frame), {"kinds": Lookup("Kinds", {"BOND": "Debt"})})


@pytest.mark.parametrize(
    "condition",
    [
        *['Qty gt "9"', "Flat == '0'", 'Code neq "42"', "Code eq 42", "kind eq 'BOND'", "Kind in ('a', 'bond')"],
        *["None eq ''", "None not exists", "not None gt 0", "Kind InMapKeys Kinds", "Kind not startswith 'x'"],
        *["Day lt 2026-04-01", "[Net Cash] lte 3", "Qty eq 12 or Odd gt 1", "Qty eq 1 and Qty eq 2 or Qty eq 12"],
    ],
)
def test_conditions_that_hold(condition):
    truth = evaluator().test(parse(condition))
    assert (truth.holds[0], truth.errors) == (True, None)


def test_a_condition_on_text_that_is_no_number_is_an_error_not_false():
    truth = evaluator().test(parse("Odd gt 1"))
    assert 'Odd "n/a" is not a number' in truth.errors[0]
    assert not truth.fails[0]


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        *[("1 + Qty * 2 ^ 2", "49"), ("Qty / Flat", "0"), ("None + 1", "1"), ("round(2.345, 2)", "2.35")],
        *[("coalesce(None, Code)", "0042"), ("concat(Code, '/', Qty)", "0042/12"), ("average(Qty, 2, None)", "7")],
        *[("map(Kind: 'bond'='D', default='E')", "D"), ("replace(Code: '00'='')", "42"), ("abs(-Qty)", "12")],
        *[("if(Qty gt 0) then Qty else Odd * 2", "12"), ("Day + 'P2D'", "2026-03-04"), ("Day - 2026-02-28", "P2D")],
    ],
)
def test_formulas(formula, text):
    value = evaluator().value(parse(formula))
    assert (value.text[0], value.errors) == (text, None)


def test_mathematical_expressions_run_left_to_right_and_refuse_zero():
    assert evaluator().value(parse("1 + Qty * 2", "maths")).text[0] == "26"
    assert "zero" in evaluator().value(parse("Qty / Flat", "maths")).errors[0]


@pytest.mark.parametrize("text", ["Qty eq", "conct(Qty)", "Net Cash gt 1", "(" * 400 + "-1" + ")" * 399])
def test_text_that_is_no_formula_is_refused(text):
    with pytest.raises(ValueError, match=r"too soon|concat|cannot be read"):
        parse(text)


@pytest.mark.parametrize(
    "text", ["2026-03-02", "20260302", "2-MAR-2026", "March 2, 2026", "2026-03-01T19:00:00-05:00", " 2026/3/2 "]
)
def test_dates_that_need_no_format(text):
    assert read_dates(Value(pl.Series([text]))).data[0] == datetime(2026, 3, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "formats"),
    [("02/03/2026", []), ("2026-02-30", []), ("2026032", ["yyyyMMdd"]), ("02/03/26", ["dd/MM/yyyy"])],
)
def test_dates_are_never_guessed(text, formats):
    read = read_dates(Value(pl.Series([text])), formats)
    assert read.data[0] is None
    assert text in read.errors[0]
