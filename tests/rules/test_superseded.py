from harness import tolerant_trades, trades

CANCELS = {"cancelWhen": "Qty eq 'void'"}


def test_an_old_date_undoes_no_later_amendment_or_cancel_unless_forced(workspace):
    workspace.run(tolerant_trades(**CANCELS), trades(("T", 2), ("U", "void")), run_date="2026-03-04")
    run = workspace.run(tolerant_trades(), trades(("T", 1), ("U", 1), ("V", 1)))
    assert (run.counts, workspace.transactions) == ({"loaded": 1, "skipped": 2}, {"T": 2, "V": 1})
    workspace.run(tolerant_trades(), force=True)
    assert workspace.transactions == {"T": 1, "U": 1, "V": 1}
