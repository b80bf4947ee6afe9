import csv
import io
import json
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

TEXTS = st.lists(st.none() | st.text(min_size=1).filter(lambda text: "\0" not in text), max_size=5)


def rows(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


@given(TEXTS, st.sampled_from(",|\t"))
def test_csv_keeps_any_text(write, texts, delimiter):
    text, _ = write("Csv", {"A": texts}, delimiter=delimiter, escapeFormulas=False, includeHeaders=False)
    assert rows(text, delimiter=delimiter) == [[text or ""] for text in texts]


def test_csv_formulas_become_text_and_numbers_do_not(write):
    formulas, others = (
        ["=1+1", " =A1", "@SUM(A1)", "-1+2", "+cmd", "\tx"],
        ["-5", "+2", "-1,234.50", "-1e3", "-", "a=b"],
    )
    text, _ = write("Csv", {"=H": formulas + others})
    assert [cell for (cell,) in rows(text)] == ["'=H", *(f"'{formula}" for formula in formulas), *others]


def test_files_with_no_records(write):
    assert [write(format, {"A": []})[0] for format in ("Csv", "Json", "FixedWidth")] == ["A\n", "[]\n", ""]
    assert len(ElementTree.fromstring(write("Xml", {"A": []})[0])) == 0


@given(TEXTS, st.booleans())
def test_json_keeps_any_text(write, texts, pretty):
    assert json.loads(write("Json", {'"A"': texts}, prettyPrint=pretty)[0]) == [{'"A"': text} for text in texts]


def test_xml_mends_names_and_refuses_control_characters(write):
    text, refused = write(
        "Xml", {"Weight (%)": ["5", "\x07"], "Weight_": ["6", "7"], "32A": ["x", None], "é": [None, None]}
    )
    (record,) = ElementTree.fromstring(text)
    assert [field.tag for field in record] == ["Weight_", "Weight__", "_32A"]
    assert refused == ["Weight (%) holds a control character, which XML cannot."]


def test_fixed_width_never_cuts_or_rounds(write):
    columns = [{"source": "Id", "width": 3}, {"source": "N", "width": 5, "align": "right", "impliedDecimals": 1}]
    text, refused = write(
        "FixedWidth", {"Id": ["é", "long", "a\nb", "c", None], "N": ["-1.5", "1", "1", "1.25", None]}, columns=columns
    )
    assert text == "é    -15\n        \n"
    assert refused == ['Id "long" is wider than 3.', "Id holds a line break.", 'N "1.25" has more than 1 decimals.']


def test_fixed_width_fits_its_values_by_default(write):
    assert write("FixedWidth", {"A": ["x", "long"], "B": ["1", None]})[0] == "x    1 \nlong   \n"
