import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.settings.errors import Stop

CLEAN = "Id,Isin,Qty\nT1,US1,10\nT2,US2,20\n"
READS = ["Id", "Qty"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace("Id,Isin,Qty", " ID , isin , QTY "),
        "Positions at 2026-03-31\nFund,F1\n\n" + CLEAN,
        CLEAN.replace("10\n", "10\n\n,,\n\u00a0\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN + '\n"Prices are indicative,\nand may change."\n',
        CLEAN + '\n"Prices" are indicative\n',
        CLEAN + "\u200b\n\0\0",
        CLEAN.replace("Qty", "Qty,Unread").rstrip(),
        CLEAN.rstrip(),
        CLEAN + "\x1a",
    ],
)
def test_untidy_files_read_as_the_clean_one(read, text):
    result = read("Csv", text, READS)
    assert (result["Id"], result["Qty"], result.is_whole) == (["T1", "T2"], ["10", "20"], True)


def test_identifiers_stay_as_typed(read):
    assert read("Csv", "id,n\n037833100,1\nNA,1\n46120E602,1\n")["id"] == ["037833100", "NA", "46120E602"]


def test_a_footer_is_not_a_record(read):
    result = read("Csv", "Positions\nisin,qty\nUS1,10\nTotal,10\n", ["isin"], footerRows=1)
    assert (result["isin"], result.lines) == (["US1"], [3])


def test_a_totals_row_that_is_read_warns(read):
    assert "footerRows" in read("Csv", CLEAN + "Grand total,,30\n").warnings[0]
    assert not read("Csv", CLEAN + "Total SA,FR1,30\n").warnings


def test_two_stray_quotes_that_swallow_rows_warn(read):
    assert "in:2: a quoted cell" in read("Csv", 'Id,Name,Qty\n1,"Big,5\n2,Oil,6\n3,Pipe 12",7\n').warnings[0]
    assert not read("Csv", 'Id,Name,Qty\n1,"High St,\nLondon",5\n').warnings


def test_a_header_alone_gives_its_names(read):
    assert read("Csv", "Id,Qty\n").fields.names == ["Id", "Qty"]


def test_damaged_rows_fail_alone(read):
    result = read("Csv", 'Id,Isin,Qty\nT1,US1\nT2,US2,1,000\nT3,"US3,5\nT4,12" pipe,7\nT5,US', READS)
    assert list(result.faults) == [2, 3, 4, 6]
    assert result.records == [{"Id": "T4", "Isin": '12" pipe', "Qty": "7"}]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (CLEAN + CLEAN, "in:4: the header row comes again"),
        ("Id,Qty,Qty\n1,2,3\n", '2 columns named "Qty"'),
        ("Id,Qnty\n1,2\n", 'no column "Qty". The nearest are "Qnty"'),
        ("Id,Qty\né,1\n".encode("cp1252"), "Set encoding"),
        (CLEAN.replace(",", "^"), "check delimiter"),
        ("\n \n", "is empty"),
    ],
)
def test_what_is_ambiguous_stops(read, content, says):
    with pytest.raises(Stop, match=says):
        read("Csv", content, READS)


def test_a_title_cell_is_attached_to_each_record(read):
    result = read(
        "Csv", "Day,2025-03-10\n" + CLEAN, ["Day", "Id"], globalCells={"cellReference": "B1", "reference": "Day"}
    )
    assert result["Day"] == ["2025-03-10"] * 2


def test_a_table_with_no_header(read):
    assert read("Csv", "T1;10\nT2;20\n", columnNames=READS).records == [
        {"Id": "T1", "Qty": "10"},
        {"Id": "T2", "Qty": "20"},
    ]


@given(
    rows=st.lists(st.lists(st.text('ab,;"\n\r é', max_size=5), min_size=2, max_size=2), max_size=8),
    block=st.sampled_from([7, 1000]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_cells_survive_whatever_the_block_size(read, rows, block, ending):
    rows = [[str(number), *row] for number, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, lineterminator=ending, quoting=csv.QUOTE_ALL).writerows([["N", "X", "Y"], *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("airflow_rcf.formats.csv.BLOCK_CHARACTERS", block)
        result = read("Csv", text.getvalue(), ["N"])
    assert [[cell or "" for cell in row] for row in zip(result["N"], result["X"], result["Y"], strict=True)] == rows
    assert result.lines == list(range(2, len(rows) + 2))
