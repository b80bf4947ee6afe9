from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.settings.errors import DefinitionError, Stop


def item(name, start, length, **more):
    return {"Reference": name, "StartPos": start, "Length": length, **more}


def row(mark, *items, **more):
    identifier = {"StartPos": 1, "Length": 1, "IdentifierValue": mark}
    return {"Reference": mark, "IdentifierSpec": identifier, "RowItemSpecs": list(items), **more}


def inherited(name):
    return {"Reference": name, "FromGlobal": True}


DETAIL = row("D", item("Id", 2, 4), item("Qty", 6, 6, impliedDecimals=2))
FUNDS = [
    row("H", item("Fund", 2, 8), Global=True),
    row("D", inherited("Fund"), item("Id", 2, 4)),
    row("C", inherited("Fund"), item("Ccy", 2, 3)),
    row("#", Ignore=True),
]


@pytest.fixture(autouse=True, params=[5, 1000])
def any_block(request, monkeypatch):
    monkeypatch.setattr("airflow_rcf.formats.fixed_width.BLOCK_CHARACTERS", request.param)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_global_rows_reach_the_rows_below(read, ending):
    text = ending.join(["Title", "HONE", "DIBM", "# note", "", "CUSD", "H", "DBP", "HTWO", "DSAP ", "End", ""])
    result = read("FixedWidth", text, rowSpecs=FUNDS)
    assert result.records == [
        {"Fund": "ONE", "Id": "IBM", "RowType": "D"},
        {"Fund": "ONE", "Ccy": "USD", "RowType": "C"},
        {"Id": "BP", "RowType": "D"},
        {"Fund": "TWO", "Id": "SAP", "RowType": "D"},
    ]
    assert (result.lines, result.is_whole) == ([3, 6, 8, 10], True)


def test_damaged_lines_fail_alone(read):
    lines = ["DA   000100", "XB   000100", "DC   0001", "DD   1,250 ", "DE      N/A", "DF   000200", "DG"]
    result = read("FixedWidth", "\n".join(lines), rowSpecs=[DETAIL])
    assert (result["Qty"], list(result.faults)) == (["1.00", "N/A", "2.00"], [2, 3, 4, 7])


def test_a_record_with_no_global_row_above_fails(read):
    assert read("FixedWidth", "DIBM\nHONE\n", rowSpecs=FUNDS).faults == {1: "No row above this one gives Fund."}


@pytest.mark.parametrize(
    ("written", "number"),
    [
        ("000005", "0.05"),
        ("-01250", "-12.50"),
        ("01250-", "-12.50"),
        ("+  125", "1.25"),
        (" 12.5 ", "12.5"),
        ("00125J", "-12.51"),
        ("00125{", "12.50"),
    ],
)
def test_implied_decimals(read, written, number):
    specs = [row("D", item("N", 2, 6, impliedDecimals=2, overpunch=written[-1] in "J{"))]
    assert read("FixedWidth", f"D{written}\n", rowSpecs=specs)["N"] == [number]


def test_rows_with_no_line_breaks(read):
    text = "DA   000100DB   000200DC   00"
    result = read("FixedWidth", text, rowSpecs=[DETAIL], recordLength=11)
    assert (result["Id"], list(result.faults)) == (["A", "B"], [3])
    with pytest.raises(Stop, match="Set recordLength"):
        read("FixedWidth", text, rowSpecs=[DETAIL])


def test_a_shifted_row_fails_by_its_length(read):
    result = read("FixedWidth", "DA   000100\nDBBBBB000200\nDC   000300\n", rowSpecs=[DETAIL], recordLength=11)
    assert (result["Id"], list(result.faults)) == (["A", "C"], [2])


def test_a_trailer_gives_values_and_proves_the_end(read):
    specs = [row("D", item("Id", 2, 4), inherited("Count")), row("T", item("Count", 2, 3), Trailer=True)]
    assert read("FixedWidth", "DA\nDB\nT002\n", rowSpecs=specs)["Count"] == ["002", "002"]
    assert "cut off" in read("FixedWidth", "DA\nDB\n", rowSpecs=specs).cut_off


def test_titles_and_footers(read):
    specs = [{"RowItemSpecs": [item("Id", 1, 5)]}]
    assert read("FixedWidth", "Id\n--\nA\nB\nTotal\n\n", rowSpecs=specs, skipRows=2, footerRows=1)["Id"] == ["A", "B"]


def test_a_layout_that_cannot_work_is_refused(read):
    with pytest.raises(DefinitionError, match='No global row has a field "Fund"'):
        read("FixedWidth", "", rowSpecs=FUNDS[1:])
    with pytest.raises(Stop, match='no column "Quantity"'):
        read("FixedWidth", "DA\n", ["Quantity"], rowSpecs=[DETAIL])


def test_what_is_written_reads_back(read, write):
    @given(
        st.lists(
            st.tuples(st.text("abé1", min_size=1, max_size=4), st.integers(-99999, 999999)), min_size=1, max_size=4
        )
    )
    def check(rows):
        ids, amounts = [id for id, _ in rows], [str(Decimal(cents).scaleb(-2)) for _, cents in rows]
        columns = [{"source": "K", "width": 1}, {"source": "Id", "width": 4}]
        columns.append({"source": "Qty", "width": 6, "zeroFill": True, "impliedDecimals": 2})
        text, _ = write("FixedWidth", {"K": ["D"] * len(rows), "Id": ids, "Qty": amounts}, columns=columns)
        result = read("FixedWidth", text, rowSpecs=[DETAIL])
        assert (result["Id"], result["Qty"]) == (ids, amounts)

    check()
