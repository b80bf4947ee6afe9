"""Neither book makes two things of one, or one of two."""

import polars as pl
import pytest
from books.examples import PRIVATE, booked, rows, trade, verdicts
from harness import pipeline, processor, read

from airflow_rcf.books.model import BUNDLE, Property
from airflow_rcf.books.rows import in_larger_batches


def test_an_instrument_of_another_scope_is_updated_where_it_is(book):
    before = book.instruments("default")
    answers = book.upsert_instruments("default", rows({"luid": PRIVATE, "name": "Renamed"}), [])
    assert verdicts(answers, "luid") == {"accepted": [PRIVATE]}
    assert book.instruments("Private")["name"].to_list() == ["Renamed"]
    assert book.instruments("default").equals(before)


def test_two_entities_cannot_share_an_identifier(book):
    firm, lei = "identifier:LegalEntity/Acme/Firm", "identifier:LegalEntity/Acme/Lei"
    given = rows(
        *({firm: code, lei: id, "display_name": code} for code, id in zip("ABCD", ["1", "1", None, None], strict=True))
    )
    assert verdicts(book.upsert_legal_entities(given, []), firm) == {"accepted": ["A", "C", "D"], "refused": ["B"]}


def test_a_load_of_several_batches_amends_and_refuses_in_each(local, monkeypatch):
    monkeypatch.setattr("airflow_rcf.books.local.book._CELLS_AT_A_TIME", 1)
    list(local.upsert_transactions([rows(trade("early"), trade("late"))], []))
    batches = [rows(trade("early", units=2), trade("new")), rows(trade("stray", "NOWHERE"), trade("late", units=2))]
    answered = verdicts(local.upsert_transactions(batches, []), "transaction_id")
    assert answered == {"accepted": ["early", "late", "new"], "refused": ["stray"]}
    assert booked(local)["transaction_id", "units"].rows() == [("early", 2), ("late", 2), ("new", 1)]


@pytest.mark.parametrize("first", [["x", "y"], [None, 'a "{,\\\n'], [None, None]])
def test_sparse_and_odd_properties_come_back_as_they_went(book, first):
    text, number = "Transaction/Acme/A", "Transaction/Acme/B"
    given = rows(trade("T1", **{text: first[0], number: 15}), trade("T2", **{text: first[1]}))
    list(book.upsert_transactions([given], [Property(text), Property(number, "number")]))
    assert booked(book, text, number).select(pl.col(text, number)).rows() == [(first[0], "15"), (first[1], None)]


@pytest.mark.parametrize(("bundle", "sizes"), [(None, [4, 4, 1]), ("legs", [6, 3])])
def test_batches_are_cut_to_a_multiple_unless_that_might_part_legs(bundle, sizes):
    given = rows(*({"id": str(n), BUNDLE: bundle} for n in range(9)))
    batches = list(in_larger_batches(given.iter_slices(3), cells=10, multiple=4))
    assert [len(batch) for batch in batches] == sizes
    assert pl.concat(batches).equals(given)


def test_tasks_with_no_fields_are_made_once(workspace):
    flow = pipeline(read(), processor("Workflow", taskDefinitionScope="Ops", taskDefinitionCode="Review"))
    assert [workspace.run(flow, "Ref\nA\nB\n").status for _ in range(2)] == ["Completed"] * 2
    assert len(workspace.table("tasks")) == 2


def test_a_quote_takes_a_ric_that_is_no_lusid_id(workspace):
    quote = processor("UpsertQuote", scope="Px", instrumentIdTypeSource="Type", instrumentIdSource="Id", value="1")
    assert list(workspace.run(pipeline(read(), quote), "Type,Id\nRIC,EUR=\nFigi,EUR=\n").failures) == [3]
