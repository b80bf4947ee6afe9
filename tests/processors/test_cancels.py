"""A cancel needs no instrument, however its condition is written."""

import pytest
from harness import APPLE, csv, find_instruments, find_portfolios, load_trades, pipeline, processor, read

UNKNOWN = "US5949181045"


def with_gone(frame):
    return frame.assign(Gone=frame["Type"].map({"CXL": "yes", "Buy": "no"}))


DERIVE = processor(
    "MapTransform", valueSources=[{"name": "Gone", "expression": "if(Type eq 'CXL') then 'yes' else 'no'"}]
)
GONE = load_trades(cancelWhen="Gone eq 'yes'")
ENDINGS = {
    "a column": [load_trades(cancelWhen="Type eq 'CXL'")],
    "a derived field": [DERIVE, GONE],
    "a value map": [load_trades(cancelWhen="Type InMapKeys Gone", valueMaps=[{"name": "Gone", "map": {"CXL": "1"}}])],
    "a Python step": [processor("Python", function=f"{__name__}:with_gone"), GONE],
    "an enrichment": [processor("Enrichment", keyField="Type", staticMap={"CXL": {"Gone": "yes"}}), GONE],
    "a sum": [DERIVE, processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"]), GONE],
}
CREATING = [
    find_instruments(writes=["known", "new"]),
    processor(
        "UpsertInstrument",
        ["new"],
        ["made"],
        identifierMappings=[{"type": "Isin", "source": "Isin"}],
        nameSource="Name",
        continueAfterSink=True,
    ),
    processor("Merge", ["known", "made"]),
]


def file(*rows):
    return csv("Ref,Type,Isin,Name,Account,Day,Qty", *((*row, "", "GROWTH", "2026-03-02", 1) for row in rows))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("finding", "messages"),
    [
        ([find_instruments()], ["The record has no instrument identifier in Isin.", "No instrument has the Isin"]),
        (CREATING, ["identifier", "Name is empty, and a new instrument needs a name."]),
    ],
    ids=["resolved", "created"],
)
def test_a_cancel_loads_without_an_instrument_and_a_trade_fails(workspace, ending, finding, messages):
    feed = pipeline(read(), find_portfolios(), *finding, *ENDINGS[ending], maxErrors=2)
    workspace.run(feed, file(*((ref, "Buy", APPLE) for ref in "ABC")))
    run = workspace.run(feed, file(("A", "CXL", ""), ("B", "CXL", UNKNOWN), ("D", "Buy", ""), ("E", "Buy", UNKNOWN)))
    assert (run.status, run.counts, workspace.transactions) == ("Completed", {"loaded": 2, "failed": 2}, {"C": 1})
    assert all(message in run.failures[line] for line, message in enumerate(messages, 4))
