import pytest
from harness import APPLE, LUIDS, csv, find_instruments, pipeline, processor, read, write

LOOK_ALIKES = {
    "instruments": [
        {"name": name, "identifiers": {"ClientInternal": name, "Isin": "XS9", "Sedol": name}} for name in "PQ"
    ]
}


def create(*types, **config):
    mappings = [{"type": type, "source": type} for type in types]
    return processor("UpsertInstrument", identifierMappings=mappings, nameSource="Name", **config)


def made(workspace):
    return {
        row["name"]: row["identifiers"] for row in workspace.table("instruments") if row["luid"] not in LUIDS.values()
    }


def test_a_hierarchy_tells_look_alikes_apart_and_never_takes_a_security_for_cash(workspace):
    hierarchy = [{"type": type, "source": type} for type in ("Isin", "Sedol", "Currency")]
    resolver = find_instruments(identifierHierarchy=hierarchy, stampFields=["Name", "ClientInternal"])
    rows = ["XS9,Q,USD", "XS9,,USD", "XS1,,USD", ",,eur", ",,"]
    run = workspace.seed(LOOK_ALIKES).run(
        pipeline(read(), resolver, write()), csv("Isin,Sedol,Currency,N", *(f"{row},1" for row in rows))
    )
    assert [(row["Name"], row["ClientInternal"]) for row in workspace.exported()] == [("Q", "Q"), ("EUR", None)]
    assert [run.failures[line].split()[-1] for line in (3, 4, 6)] == ["(Q).", '"XS1".', "Currency."]


@pytest.mark.parametrize("before", [[], [find_instruments(writes=["known", "new"])]])
def test_an_identifier_that_matches_several_is_not_created_again(workspace, before):
    sink = create("Isin", reads=["new"] if before else None)
    run = workspace.seed(LOOK_ALIKES).run(pipeline(read(), *before, sink), csv("Isin,Name", "XS9,Third"))
    assert "several instruments" in run.failures[2]
    assert set(made(workspace)) == {"P", "Q"}


def test_rows_of_one_instrument_make_one_however_often_they_are_run(workspace):
    rows = [",S1,Late", "XS1,S1,First", "XS1,,Again", "XS2,S 2,Other", ",S 3,Spaced"]
    for _ in range(2):
        assert workspace.run(pipeline(read(), create("Isin", "Sedol")), csv("Isin,Sedol,Name", *rows)).counts == {
            "loaded": 5
        }
        assert len(made(workspace)) == 3
    assert {"Isin": "XS1", "Sedol": "S1", "ClientInternal": "Isin-XS1"} in made(workspace).values()


def test_an_existing_instrument_is_added_to_and_not_taken_over(workspace):
    workspace.run(pipeline(read(), create("Isin", "Ticker")), csv("Isin,Ticker,Name", f"{APPLE},AAPL,Apple"))
    workspace.run(pipeline(read(), create("Isin", "Ticker")), csv("Isin,Ticker,Name", "XS1,AAPL,Lookalike"))
    apple = next(row for row in workspace.table("instruments") if row["luid"] == LUIDS[APPLE])
    assert apple["identifiers"] == {"Isin": APPLE, "Ticker": "AAPL", "ClientInternal": LUIDS[APPLE]}
    assert list(made(workspace)) == ["Lookalike"]
