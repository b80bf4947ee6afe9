import pytest
from harness import csv, pipeline, read, write

TOTALS = {
    "date": {"part": "Header", "pattern": "^As of (.+)", "dateFormats": ["dd.MM.yyyy"]},
    "recordCount": {"part": "Trailer", "pattern": r"^END,(\d+)"},
    "sums": [{"field": "Qty", "part": "Trailer", "pattern": r"^END,\d+ (\d+)", "impliedDecimals": 2}],
}
WHOLE = "As of 02.03.2026\n" + csv("Id,Qty", "a,1.25", "b,2", "END,2 325")


def run(workspace, files, totals=TOTALS, **config):
    return workspace.run(pipeline(read(controlTotals=totals, **config), write()), files)


def test_a_file_that_agrees_with_its_header_and_trailer_loads(workspace):
    assert run(workspace, WHOLE, footerRows=1).counts == {"loaded": 2}


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("02.03", "01.03", "not the file for 2026-03-02. The header says 2026-03-01"),
        ("b,2\n", "", "count of rows is 1. The trailer says 2"),
        ("1.25", "1.26", "Qty adds up to 3.26. The trailer says 3.25"),
        ("1.25", "l.25", "in.csv:3"),
        ("END,2 325\n", "", "may not be whole"),
    ],
)
def test_one_that_does_not_stops_the_run_before_any_write(workspace, old, new, why):
    outcome = run(workspace, WHOLE.replace(old, new), footerRows=1)
    assert (outcome.status, set(outcome.counts)) == ("Errored", {"pending"})
    assert why in outcome.messages
    assert not (workspace.drive / "out.json").exists()


def test_a_marker_speaks_for_all_the_files(workspace):
    totals = {"recordCount": {"part": "Marker", "pattern": r"rows=(\d+)"}}
    files = {"a.csv": csv("A,B", "1,2"), "b.csv": csv("A,B", "3,4"), "done": "rows=2"}
    assert run(workspace, files, totals, path="/*.csv", fileAvailabilityMarker="done").status == "Completed"
    assert (
        "The marker says 3"
        in run(workspace, {"done": "rows=3"}, totals, path="/*.csv", fileAvailabilityMarker="done").messages
    )


def test_a_date_column_and_a_least_number_of_records(workspace):
    assert (
        "says 2026-03-01"
        in run(workspace, csv("Day,B", "2026-03-02,1", "2026-03-01,1"), {"date": {"statedIn": "Day"}}).messages
    )
    assert "minRecords" in run(workspace, csv("Day,B"), {"minRecords": 1}).messages
