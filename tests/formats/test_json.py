import json
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.expressions.fields import DECIMAL_STYLE, Fields
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.formats.nested import Nesting
from airflow_rcf.settings.errors import Stop

TRADE = '[{"id": "007", "px": {"v": 12345678901234567.890, "of": {"n": 1.0}}, "tags": ["a", "b"], "ok": true}]'
ACCOUNTS = """{"accounts": [{"rows": [{"n": 1}, {"n": 2}], "id": "A"}, {"id": "B", "rows": [{"n": 3}]}], "day": "D"}"""


def test_nested_fields_are_dotted_and_digits_are_kept(read):
    assert read("Json", TRADE).records == [
        {"id": "007", "px.v": "12345678901234567.890", "px.of.n": "1.0", "tags": "a|b", "ok": "true"}
    ]


def test_what_is_not_flattened_is_json_text(read):
    result = read("Json", TRADE, flattenDepth=1, flattenSets=False)
    assert (result["px.of"], result["tags"]) == (['{"n":1.0}'], ['["a","b"]'])


def test_members_of_a_set_line_up(read):
    result = read(
        "Json", '[{"p": [{"id": "A"}, {"id": "B", "role": 3}]}, {"p": {"id": "C"}}, {"p": []}]', setDelimiter=";"
    )
    assert result.records == [{"p.id": "A;B", "p.role": ";3"}, {"p.id": "C"}, {}]


def test_ancestors_give_their_own_values(read):
    result = read("Json", ACCOUNTS, recordPath="Accounts/rows", ancestorFields=["accounts.id", "day"])
    assert (result["n"], result["accounts.id"], result["day"]) == (["1", "2", "3"], ["A", "A", "B"], ["D"] * 3)


@pytest.mark.parametrize("text", ["[]", '{"accounts": []}', '{"accounts": [{"rows": null}]}'])
def test_a_quiet_day_has_no_records(read, text):
    assert read("Json", text, recordPath="accounts/rows").records == []


def test_a_wrong_path_names_the_right_one(read):
    with pytest.raises(Stop, match='It has "accounts/rows"'):
        read("Json", ACCOUNTS, recordPath="account/row")


def test_a_wrapper_read_as_one_record_warns(read):
    assert "set recordPath" in read("Json", ACCOUNTS).warnings[0]


def test_a_damaged_line_fails_alone(read):
    result = read("Json", '{"n": 0\n{"n": 1}\n\n{"n": NaN}\n7\n{"n": 2}\n{"n": 3')
    assert (result["n"], result.lines, list(result.faults)) == (["1", "2"], [2, 6], [1, 4, 5, 7])


def test_a_key_with_two_values_fails_its_record_alone(read):
    records = ['{"n": 1, "n": 1, "t": "a:b\\u003a"}', '{"p": [{"n": 1.5, "n": 2}]}', '{"n": 3, "n": 4}', '{"n": 5.10}']
    for text in ("[" + ",".join(records) + "]", "\n".join(records)):
        result = read("Json", text)
        assert (result["n"], list(result.faults)) == (["1", "5.10"], [2, 3])
        assert 'key "n" two different values' in result.faults[2]


def test_a_list_of_records_that_comes_twice_stops(read):
    with pytest.raises(Stop, match='key "rows"'):
        read("Json", '{"rows": [{"n": 1}], "rows": [{"n": 2}]}', recordPath="rows")


def test_records_may_spell_a_field_in_another_case(read):
    assert read("Json", '[{"Qty": 1}, {"QTY": 2}]')["Qty"] == ["1", "2"]
    assert read("Json", '[{"p": 1, "P": 2}]').records == [{"p": "1", "P": "2"}]


def test_an_ancestors_field_is_found_by_its_own_name(read):
    assert read("Json", ACCOUNTS, recordPath="rows", ancestorFields=["id"])["id"] == ["A", "A", "B"]


def test_a_path_that_ends_early_warns(read):
    assert "nothing at" in read("Json", '{"data": null, "error": "down"}', recordPath="data/rows").warnings[0]


def test_a_cut_off_document_gives_nothing(read):
    result = read("Json", TRADE[:-9])
    assert (result.records, "cut off" in result.cut_off) == ([], True)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('[\n{"a": 1},\n{"a" 2}]', "in:3: this is not JSON"),
        ("[" * 100_000, "nested over"),
        ("[" + '{"a":' * 200 + "1" + "}" * 200 + "]", "nested over"),
        (json.dumps({str(n): 1 for n in range(3000)}), "over 2000 fields"),
        ('[{"a.b": 1, "a": {"b": 2}}]', "two different values"),
        (" ", "is empty"),
        ('"Try later"', "does not begin"),
    ],
    ids=range(7),
)
def test_refusals(read, text, says):
    with pytest.raises(Stop, match=says):
        read("Json", text)


def test_a_decimal_comma_applies_to_text_and_not_to_numbers(read):
    frame = read("Json", '[{"n": 1.234}, {"n": "1.234"}]', ["n"]).fields.frame
    numbers = Fields(frame.with_columns(pl.lit(DecimalStyle.COMMA).alias(DECIMAL_STYLE)))["n"].number
    assert numbers.data.to_list() == [Decimal("1.234"), 1234]


def test_other_objects_are_spelt_plainly():
    frame = Nesting().flatten([{"a": Decimal("1.50"), "b": datetime(2025, 3, 10), "rcf:line": 1}], "in")
    assert frame.to_dicts() == [{"a": "1.50", "b": "2025-03-10T00:00:00", "#rcf:line": "1"}]


@given(
    st.lists(st.dictionaries(st.text("abc*^$", min_size=1, max_size=3), st.text(min_size=1), max_size=3), min_size=2)
)
def test_records_survive_as_an_array_and_as_lines(read, records):
    assert read("Json", json.dumps(records, indent=1)).records == records
    assert read("Json", "\n".join(json.dumps(record, ensure_ascii=False) for record in records)).records == records
