from harness import (
    APPLE,
    csv,
    processor,
    read,
    tolerant_trades,
    trades,
)

CANCELS = {"cancelWhen": "Qty eq 'void'"}
LEGS = processor(
    "MapTransform",
    recordExpansions=[{"tagField": "Leg", "emit": ["Pay", "Get"]}],
    valueSources=[
        {"name": "LegRef", "expression": "concat(Ref, Leg)"},
        {"name": "LegQty", "expression": "if(Leg eq 'Pay') then 1 else Qty"},
    ],
)


def test_legs_load_together_and_need_ids_of_their_own(workspace):
    run = workspace.run(
        tolerant_trades(LEGS, transactionIdSource="LegRef", unitsSource="LegQty"), trades(("T", 5), ("U", "x"))
    )
    assert (run.counts, workspace.transactions) == ({"loaded": 1, "failed": 1}, {"TPay": 1, "TGet": 5})
    assert "several legs" in workspace.run(tolerant_trades(LEGS), trades(("V", 5))).failures[2]


def test_day_first_is_taken_only_from_the_files_own_column(workspace):
    def file(*days):
        return csv("Ref,Qty,Account,Isin,Day", *((day.replace("/", ""), 1, "GROWTH", APPLE, day) for day in days))

    run = workspace.run(
        tolerant_trades(source=read("/*.csv")), {"a.csv": file("02/03/2026", "25/03/2026"), "b.csv": file("04/05/2026")}
    )
    assert "dateFormats" in run.failures[2]
    assert "day first" in run.messages
    assert [row["transactionDate"][:10] for row in workspace.table("transactions")] == ["2026-03-02", "2026-03-25"]


def test_typed_properties(workspace):
    mappings = [
        {"key": f"Transaction/Fund/{type}", "source": source, "dataType": type}
        for type, source in (("number", "Qty"), ("date", "Day"))
    ]
    workspace.run(tolerant_trades(propertyMappings=mappings), trades(("T", "(1.50)")))
    assert workspace.table("transactions")[0]["properties"] == {
        "Transaction/Fund/number": "-1.5",
        "Transaction/Fund/date": "2026-03-02T00:00:00Z",
    }


def test_a_cancel_needs_no_instrument(workspace):
    workspace.run(tolerant_trades(), trades(("T", 1), ("U", 1)))
    assert workspace.run(tolerant_trades(**CANCELS), trades(("T", "void", "GROWTH", ""))).counts == {"loaded": 1}
    assert workspace.transactions == {"U": 1}
