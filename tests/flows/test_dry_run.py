from harness import (
    APPLE,
    BP,
    NESTLE,
    find_instruments,
    find_portfolios,
    load_holdings,
    load_trades,
    pipeline,
    positions,
    processor,
    read,
    trades,
    write,
)

HOLDINGS = pipeline(read(), find_portfolios(), find_instruments(), load_holdings())
TRADES = pipeline(read(), find_portfolios(), find_instruments(), load_trades(cancelWhen="Qty eq 'void'"))
ONE_OF_EACH = {"new": 1, "changed": 1, "removed": 1, "unchanged": 1}


def test_a_dry_run_writes_nothing_and_says_what_would_change(workspace):
    create = processor(
        "UpsertInstrument",
        ["new"],
        ["made"],
        identifierMappings=[{"type": "Isin", "source": "Isin"}],
        nameSource="Isin",
        continueAfterSink=True,
    )
    steps = [
        read(),
        find_portfolios(),
        find_instruments(writes=["known", "new"]),
        create,
        processor("Merge", ["known", "made"]),
    ]
    definition = pipeline(*steps, load_holdings(continueAfterSink=True), write())
    workspace.run(
        HOLDINGS, positions(("GROWTH", APPLE, 1), ("GROWTH", BP, 2), ("GROWTH", NESTLE, 3)), run_date="2026-03-01"
    )
    before = workspace.holdings, workspace.table("instruments"), workspace.store.keys("journal")
    run = workspace.run(
        definition, positions(("GROWTH", APPLE, 1), ("GROWTH", BP, 5), ("GROWTH", "XS1", 7)), is_dry=True
    )
    assert (run.report.plan["instruments"]["new"], run.report.plan["holdings"]) == (1, ONE_OF_EACH)
    assert f"changed holding Fund/GROWTH {BP} (Isin {BP}) at 2026-03-02: units from 2 to 5" in run.report.changes
    assert (workspace.holdings, workspace.table("instruments"), workspace.store.keys("journal")) == before
    assert not (workspace.drive / "out.json").exists()


def test_a_dry_run_of_transactions_supersedes_nothing(workspace):
    workspace.run(TRADES, trades(("A", 1), ("B", 1), ("C", 1)))
    run = workspace.run(TRADES, trades(("A", 1), ("B", 2), ("C", "void"), ("D", 1)), is_dry=True, run_date="2026-03-05")
    assert run.report.plan == {"transactions": ONE_OF_EACH}
    assert workspace.run(TRADES, trades(("B", 3))).counts == {"loaded": 1}
    assert workspace.transactions == {"A": 1, "B": 3, "C": 1}
