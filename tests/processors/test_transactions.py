import pytest
from harness import APPLE, BP, csv, find_instruments, find_portfolios, load_trades, pipeline, processor, read, trades

CANCELS = {"cancelWhen": "Qty eq 'void'"}
LEGS = processor(
    "MapTransform",
    recordExpansions=[{"tagField": "Leg", "emit": ["Pay", "Get"]}],
    valueSources=[
        {"name": "LegRef", "expression": "concat(Ref, Leg)"},
        {"name": "LegQty", "expression": "if(Leg eq 'Pay') then 1 else Qty"},
    ],
)


def feed(*middle, source=None, **config):
    return pipeline(
        source or read(), *middle, find_portfolios(), find_instruments(), load_trades(**config), maxErrors=99
    )


@pytest.mark.parametrize(
    ("rows", "counts", "traded"),
    [
        ([("T", 1), ("T", "1.0")], {"loaded": 1, "skipped": 1}, {"T": 1}),
        ([("T", 1), ("T", 2), ("T", 1), ("U", 3)], {"loaded": 1, "failed": 3}, {"U": 3}),
        ([("T", 1), ("T", 2), ("T", "void")], {"loaded": 1, "skipped": 2}, {}),
        ([("T", 1), ("T", "void"), ("T", 2)], {"loaded": 2, "skipped": 1}, {"T": 2}),
        ([("T", 1, "GROWTH", BP), ("T", 1, "INCOME", BP)], {"loaded": 2}, {"T": 1}),
    ],
)
def test_one_id_in_several_rows(desk, rows, counts, traded):
    assert desk.run(feed(**CANCELS), trades(*rows)).counts == counts
    assert desk.traded == traded


def test_the_newer_file_amends_whatever_its_name(desk):
    desk.run(feed(source=read("/t*.csv")), {"t9.csv": trades(("T", 1)), "t1.csv": trades(("T", 2))})
    assert desk.traded == {"T": 2}


def test_an_old_date_undoes_no_later_amendment_or_cancel_unless_forced(desk):
    desk.run(feed(**CANCELS), trades(("T", 2), ("U", "void")), run_date="2026-03-04")
    run = desk.run(feed(), trades(("T", 1), ("U", 1), ("V", 1)))
    assert (run.counts, desk.traded) == ({"loaded": 1, "skipped": 2}, {"T": 2, "V": 1})
    desk.run(feed(), force=True)
    assert desk.traded == {"T": 1, "U": 1, "V": 1}


def test_legs_load_together_and_need_ids_of_their_own(desk):
    run = desk.run(feed(LEGS, transactionIdSource="LegRef", unitsSource="LegQty"), trades(("T", 5), ("U", "x")))
    assert (run.counts, desk.traded) == ({"loaded": 1, "failed": 1}, {"TPay": 1, "TGet": 5})
    assert "several legs" in desk.run(feed(LEGS), trades(("V", 5))).failures[2]


def test_day_first_is_taken_only_from_the_files_own_column(desk):
    def file(*days):
        return csv("Ref,Qty,Account,Isin,Day", *((day.replace("/", ""), 1, "GROWTH", APPLE, day) for day in days))

    run = desk.run(
        feed(source=read("/*.csv")), {"a.csv": file("02/03/2026", "25/03/2026"), "b.csv": file("04/05/2026")}
    )
    assert "dateFormats" in run.failures[2]
    assert "day first" in run.said
    assert [row["transactionDate"][:10] for row in desk.table("transactions")] == ["2026-03-02", "2026-03-25"]


def test_a_group_is_summed_only_when_it_is_whole_and_agrees(desk):
    rows = [("A", 1), ("B", 1), ("A", 2), ("B", "x"), ("C", 1), ("C", 1, "GROWTH", BP), ("D", 4), ("E", 1), ("E", "")]
    run = desk.run(feed(processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"])), trades(*rows))
    assert (run.counts, desk.traded) == ({"loaded": 3, "failed": 4, "pending": 2}, {"A": 3, "D": 4})
    assert "differ in Isin" in run.failures[6]


def test_an_aggregate_that_the_sink_refuses_fails_each_of_its_rows(desk):
    run = desk.run(feed(processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"])), trades(("A 1", 1), ("A 1", 2)))
    assert list(run.failures) == [2, 3]


def test_typed_properties(desk):
    mappings = [
        {"key": f"Transaction/Fund/{type}", "source": source, "dataType": type}
        for type, source in (("number", "Qty"), ("date", "Day"))
    ]
    desk.run(feed(propertyMappings=mappings), trades(("T", "(1.50)")))
    assert desk.table("transactions")[0]["properties"] == {
        "Transaction/Fund/number": "-1.5",
        "Transaction/Fund/date": "2026-03-02T00:00:00Z",
    }


def test_a_cancel_needs_no_instrument(desk):
    desk.run(feed(), trades(("T", 1), ("U", 1)))
    assert desk.run(feed(**CANCELS), trades(("T", "void", "GROWTH", ""))).counts == {"loaded": 1}
    assert desk.traded == {"U": 1}


def test_a_failed_row_fails_its_twin_unless_a_cancel_or_a_uniqueness_check_came_between(desk):
    rows = [("T", 1), ("T", "x"), ("U", "x"), ("U", "void"), ("U", 2)]
    assert (list(desk.run(feed(**CANCELS), trades(*rows)).failures), desk.traded) == ([2, 3, 4], {"U": 2})
    desk.run(feed(processor("DQCheck", rules=[{"check": "UniqueInBatch", "field": "Ref"}])), trades(("V", 1), ("V", 2)))
    assert desk.traded["V"] == 1


def test_an_aggregate_is_held_to_what_a_later_mapping_makes_of_its_rows(desk):
    side = processor("MapTransform", valueSources=[{"name": "Type", "expression": "map(Side: 'B'='Buy', 'S'='Sell')"}])
    steps = [processor("Aggregate", keyFields=["Order"], sumFields=["Qty"]), side]
    rows = ["1,A,B,new", "1,A,S,new", "2,B,B,new", "2,B,B,void", "3,C,B,part", "3,C,B,new", ",D,B,new", ",E,B,new"]
    file = csv("Order,Ref,Side,State,Qty,Account,Isin,Day", *(f"{row},1,GROWTH,{APPLE},2026-03-02" for row in rows))
    run = desk.run(feed(*steps, transactionType="", transactionTypeSource="Type", cancelWhen="State eq 'void'"), file)
    assert (list(run.failures), desk.traded) == ([2, 3, 4, 5], {"C": 2, "D": 1, "E": 1})
