import pytest
from harness import (
    BP,
    processor,
    read,
    tolerant_trades,
    trades,
)

CANCELS = {"cancelWhen": "Qty eq 'void'"}


@pytest.mark.parametrize(
    ("rows", "counts", "transactions"),
    [
        ([("T", 1), ("T", "1.0")], {"loaded": 1, "skipped": 1}, {"T": 1}),
        ([("T", 1), ("T", 2), ("T", 1), ("U", 3)], {"loaded": 1, "failed": 3}, {"U": 3}),
        ([("T", 1), ("T", 2), ("T", "void")], {"loaded": 1, "skipped": 2}, {}),
        ([("T", 1), ("T", "void"), ("T", 2)], {"loaded": 2, "skipped": 1}, {"T": 2}),
        ([("T", 1, "GROWTH", BP), ("T", 1, "INCOME", BP)], {"loaded": 2}, {"T": 1}),
    ],
)
def test_one_id_in_several_rows(workspace, rows, counts, transactions):
    assert workspace.run(tolerant_trades(**CANCELS), trades(*rows)).counts == counts
    assert workspace.transactions == transactions


def test_the_newer_file_amends_whatever_its_name(workspace):
    workspace.run(tolerant_trades(source=read("/t*.csv")), {"t9.csv": trades(("T", 1)), "t1.csv": trades(("T", 2))})
    assert workspace.transactions == {"T": 2}


def test_a_failed_row_fails_its_duplicate_unless_a_cancel_or_a_uniqueness_check_came_between(workspace):
    rows = [("T", 1), ("T", "x"), ("U", "x"), ("U", "void"), ("U", 2)]
    assert (list(workspace.run(tolerant_trades(**CANCELS), trades(*rows)).failures), workspace.transactions) == (
        [2, 3, 4],
        {"U": 2},
    )
    workspace.run(
        tolerant_trades(processor("DQCheck", rules=[{"check": "UniqueInBatch", "field": "Ref"}])),
        trades(("V", 1), ("V", 2)),
    )
    assert workspace.transactions["V"] == 1
