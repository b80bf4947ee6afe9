from harness import find_instruments, find_portfolios, load_trades, pipeline, read, trades

CANCELS = {"cancelWhen": "Qty eq 'void'"}


def feed(*middle, source=None, **config):
    return pipeline(
        source or read(), *middle, find_portfolios(), find_instruments(), load_trades(**config), maxErrors=99
    )


def test_an_old_date_undoes_no_later_amendment_or_cancel_unless_forced(workspace):
    workspace.run(feed(**CANCELS), trades(("T", 2), ("U", "void")), run_date="2026-03-04")
    run = workspace.run(feed(), trades(("T", 1), ("U", 1), ("V", 1)))
    assert (run.counts, workspace.transactions) == ({"loaded": 1, "skipped": 2}, {"T": 2, "V": 1})
    workspace.run(feed(), force=True)
    assert workspace.transactions == {"T": 1, "U": 1, "V": 1}
