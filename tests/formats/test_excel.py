import io
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter
import xlwt

from airflow_rcf.expressions.fields import DECIMAL_STYLE, Fields
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.settings.errors import Stop


def xlsx(rows, at="A1", more=None, **options):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy", **options}) as book:
        book.add_worksheet("Cover").hide()
        sheet = book.add_worksheet("Pos")
        sheet.activate()
        top, left = xlsxwriter.utility.xl_cell_to_rowcol(at)
        for number, row in enumerate(rows, top):
            sheet.write_row(number, left, row)
        if more:
            more(sheet)
    return file.getvalue()


@pytest.mark.parametrize("date_1904", [False, True])
def test_cells_are_spelt_as_excel_holds_them(read, date_1904):
    cells = {
        "0263494": "0263494",
        6622691: "6622691",
        0.1 + 0.2: "0.3",
        1e-12: "0.000000000001",
        1e20: "100000000000000000000",
        1234.123456789012: "1234.12345678901",
        date(2025, 3, 10): "2025-03-10",
        datetime(2025, 3, 10, 12, 30): "2025-03-10T12:30:00",
    }
    mixed = read("Excel", xlsx([["V", "N"], *([cell, 1] for cell in cells)], date_1904=date_1904))
    assert mixed["V"] == list(cells.values())
    unmixed = read("Excel", xlsx([range(len(cells)), cells], date_1904=date_1904), headerRow=1)
    assert list(unmixed.records[0].values()) == list(cells.values())


def test_an_error_cell_is_not_empty(read):
    content = xlsx([["A", "B"], [1]], more=lambda sheet: sheet.write_formula("B2", "=1/0", None, "#DIV/0!"))
    assert read("Excel", content)["B"] == ["#DIV/0!"]


@pytest.mark.parametrize("title", ["A1", "B1"])
def test_a_table_away_from_the_corner(read, title):
    rows = [["Fund", "F1"], [], ["Id", "Qty"], ["a", 1], [], ["b", 2, "stray"], [], ["A note."]]
    content = xlsx(rows, "B2", lambda sheet: sheet.write(title, "Report"))
    result = read("Excel", content, ["Id", "Fund"], globalCells=[{"CellReference": "C2", "Reference": "Fund"}])
    assert (result.records, result.lines, list(result.faults)) == ([{"Id": "a", "Qty": "1", "Fund": "F1"}], [5], [7])


def test_the_cells_beyond_the_header_are_kept(read):
    result = read("Excel", xlsx([["Id", "Qty"], ["a", 1], ["b", 1, None, 200, "x"], ["c", 1, 2]]), ["Id", "Qty"])
    assert (list(result.faults), result.extra) == ([3, 4], [",200,x", "2"])


def test_a_decimal_comma_applies_to_text_cells_only(read):
    frame = read("Excel", xlsx([["N", "M"], [1.234, 1], ["1.234", 1]]), ["N"]).fields.frame
    numbers = Fields(frame.with_columns(pl.lit(DecimalStyle.COMMA).alias(DECIMAL_STYLE)))["N"].number
    assert numbers.data.to_list() == [Decimal("1.234"), 1234]


def test_the_old_format(read):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Pos")
    for column, (name, value) in enumerate({"Qty": 5, "Px": 1.25}.items()):
        sheet.write(0, column, name)
        sheet.write(1, column, value)
    book.save(file)
    assert read("Excel", file.getvalue(), sheetName="pos").records == [{"Qty": "5", "Px": "1.25"}]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"<table><tr><td>isin</td></tr></table>", "not an Excel workbook: it is HTML"),
        (b"isin\tqty\n", "not an Excel workbook.*Csv"),
        (xlsx([["A"], [1]])[:-100], "cut off"),
        (xlsx([["A"], [1]], more=lambda sheet: sheet.write("XFD1048576", 1)), "stray value"),
        (xlsx([]), "is empty"),
    ],
    ids=range(5),
)
def test_refusals(read, content, says):
    with pytest.raises(Stop, match=says):
        read("Excel", content)


def test_the_sheet_is_found_by_the_columns_that_are_read(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Empty")
        book.add_worksheet("Read me").write("A1", "Exported today")
        book.add_worksheet("Pos").write_column("A1", ["Qty", 5])
    result = read("Excel", file.getvalue(), ["Qty"])
    assert (result["Qty"], 'the sheet "Pos" was read' in result.warnings[0]) == (["5"], True)


def test_a_missing_sheet_names_the_others(read):
    with pytest.raises(Stop, match='"Cover", "Pos"'):
        read("Excel", xlsx([["A"]]), sheetName="Trades")
