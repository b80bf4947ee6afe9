"""What both books must do alike."""

from datetime import time
from decimal import Decimal

import polars as pl
import pytest
from books.examples import (
    FRIDAY,
    LINK,
    MONDAY,
    ONE,
    PRIVATE,
    SECTOR,
    STRATEGY,
    THREE,
    TUESDAY,
    TWO,
    booked,
    held,
    lot,
    messages,
    rows,
    trade,
    verdicts,
)

from airflow_rcf.books.model import BUNDLE, Field, Property, TypeDefinition
from airflow_rcf.expressions.dates import Cut

EXACT = Decimal("12345678901234567890.123456789012345678")


def find(book, type, *values, scope="default", keys=()):
    return book.find_instruments(scope, type, pl.Series(values, dtype=pl.String), keys).sort("value", "luid")


def test_portfolios_come_with_the_properties_asked_for(book):
    assert book.portfolios("Acme", [LINK]).rows() == [("Acme", "A", "a"), ("Acme", "B", "b"), ("Acme", "C", "c")]
    assert book.portfolios(None, [LINK]).row(3) == ("Other", "A", None)
    assert book.portfolios("Nobody", [LINK]).schema == dict.fromkeys(["scope", "code", LINK], pl.String)


def test_an_empty_group_is_not_a_missing_one(book):
    assert book.portfolio_group("Acme", "Pair").rows() == [("Acme", "A"), ("Acme", "B")]
    assert book.portfolio_group("Acme", "Empty").is_empty()
    assert book.portfolio_group("Acme", "Missing") is None


def test_cut_labels(book):
    assert book.cut_label("Close") == Cut(time(16, 30), "Europe/London")
    assert book.cut_label("Missing") is None


def test_portfolio_properties_are_added_to(book):
    key = "Portfolio/Acme/Limit"
    given = rows(
        *({"scope": "Acme", "code": code, key: n} for code, n in [("A", Decimal("1.50")), ("B", None), ("Z", 2)])
    )
    answers = book.upsert_portfolio_properties(given, [Property(key, "number")])
    assert verdicts(answers, "code") == {"accepted": ["A", "B"], "refused": ["Z"]}
    assert book.portfolios("Acme", [LINK, key]).rows()[:2] == [("Acme", "A", "a", "1.5"), ("Acme", "B", "b", None)]


def test_every_match_of_an_identifier_is_found_in_its_scope(book):
    found = find(book, "Isin", "US1", "TWIN", "US1", "absent", None)
    assert found.select("value", "luid").rows() == [("TWIN", TWO), ("TWIN", THREE), ("US1", ONE)]
    assert find(book, "Isin", "US1", scope="Private")["luid"].to_list() == [PRIVATE]
    assert find(book, "Isin").columns == ["value", "luid", "name", "type", "currency"]
    assert {"ClientInternal", "LusidInstrumentId"} <= book.unique_identifier_types() - {"Isin"}


@pytest.mark.parametrize(("type", "value"), [("ClientInternal", "c1"), ("Isin", "US1"), ("LusidInstrumentId", ONE)])
def test_an_instrument_comes_with_its_properties_and_identifiers(book, type, value):
    found = find(book, type, value, keys=[SECTOR, "Instrument/default/Isin"])
    assert found.rows() == [(value, ONE, "Share 1", "Equity", "USD", "Tech", "US1")]


def test_instruments_are_listed(book):
    assert book.instruments("default", [SECTOR])["luid", SECTOR].rows() == [(ONE, "Tech"), (TWO, None), (THREE, None)]


def test_a_new_instrument_needs_a_name_and_a_unique_identifier_of_its_own(book):
    new = {
        "name": "New",
        "type": "SimpleInstrument",
        "currency": "EUR",
        "simple_type": "Loan",
        "foreign_currency": "USD",
    }
    given = rows(
        new | {"n": 1, "identifier:ClientInternal": "new", "identifier:Isin": "XS1", SECTOR: 'Say "hi"\\\n'},
        new | {"n": 2, "identifier:Isin": "XS2"},
        new | {"n": 3, "identifier:ClientInternal": "c1"},
        new | {"n": 4, "identifier:ClientInternal": "new"},
        new | {"n": 5, "identifier:ClientInternal": "nameless", "name": None},
    )
    answers = list(book.upsert_instruments("default", given, [Property(SECTOR)]))
    assert verdicts(answers, "n") == {"accepted": [1], "refused": [2, 3, 4, 5]}
    [luid] = verdicts(answers, "luid")["accepted"]
    assert find(book, "Isin", "XS1", keys=[SECTOR]).rows() == [
        ("XS1", luid, "New", "SimpleInstrument", "EUR", 'Say "hi"\\\n')
    ]


def test_an_instrument_that_exists_loses_nothing(book):
    rating = "Instrument/Acme/Rating"
    change = {"luid": ONE, "name": "Renamed", "type": "SimpleInstrument", "currency": "EUR", "identifier:Cusip": "037"}
    answers = book.upsert_instruments("default", rows(change | {rating: "AA"}, {"luid": TWO}), [Property(rating)])
    assert verdicts(answers, "luid") == {"accepted": [ONE, TWO]}
    found = find(book, "Cusip", "037", keys=[SECTOR, rating, "Instrument/default/Isin"])
    assert found.rows() == [("037", ONE, "Renamed", "Equity", "USD", "Tech", "AA", "US1")]


def test_a_transaction_is_read_back_exactly(book):
    numbers = {"units": EXACT, "price": Decimal("1e-18"), "amount": -100, "exchange_rate": Decimal("0.5")}
    texts = {
        "price_type": "Yield",
        "transaction_currency": "EUR",
        "counterparty_id": "X",
        "source": "é",
        "group_id": "G",
    }
    given = trade("T1", **numbers, **texts, transaction_date=MONDAY.replace(microsecond=120))
    values = {"number": EXACT, "date": TUESDAY, "boolean": True, "string": "007"}
    properties = [Property(f"Transaction/Acme/{type}", type) for type in values]
    frame = rows(given | {f"Transaction/Acme/{type}": value for type, value in values.items()})
    assert verdicts(book.upsert_transactions([frame], properties), "transaction_id") == {"accepted": ["T1"]}
    assert booked(book).to_dicts() == [given]
    column_as_text = booked(book, *(property.key for property in properties)).row(0)[-4:]
    assert column_as_text == (str(EXACT), "2025-03-11T00:00:00Z", "true", "007")


def test_an_amendment_keeps_the_properties_that_it_leaves_out(book):
    broker = "Transaction/Acme/Broker"
    list(book.upsert_transactions([rows(trade("T1", **{STRATEGY: "Long"}), trade("T1", "B"))], [Property(STRATEGY)]))
    list(book.upsert_transactions([rows(trade("T1", units=2, **{broker: "X"}))], [Property(broker)]))
    found = booked(book, STRATEGY, broker)["code", "units", STRATEGY, broker]
    assert found.rows() == [("A", 2, "Long", "X"), ("B", 1, None, None)]


def test_nothing_is_booked_to_an_unknown_portfolio_or_instrument(book):
    given = rows(trade("T1"), trade("T2", "Z"), trade("T3", luid="LUID_NOWHERE"), trade("T4", luid="CCY_GBP"))
    answers = list(book.upsert_transactions([given], []))
    assert verdicts(answers, "transaction_id") == {"accepted": ["T1", "T4"], "refused": ["T2", "T3"]}
    assert "LUID_NOWHERE" in messages(answers)
    assert booked(book)["transaction_id"].to_list() == ["T1", "T4"]


def test_a_bundle_gets_one_verdict(book):
    first = rows(trade("T1a", **{BUNDLE: "1"}), trade("T2a", **{BUNDLE: "2"}), trade("T3"))
    second = rows(trade("T1b", luid="LUID_NOWHERE", **{BUNDLE: "1"}), trade("T2b", **{BUNDLE: "2"}))
    answered = verdicts(book.upsert_transactions([first, second], []), "transaction_id")
    assert answered == {"accepted": ["T2a", "T2b", "T3"], "refused": ["T1a", "T1b"]}
    assert booked(book)["transaction_id"].to_list() == answered["accepted"]


def test_cancelling_an_id_that_is_not_there_only_warns(book):
    list(book.upsert_transactions([rows(trade("T&1"), trade("T2"), trade("T&1", "B"))], []))
    answers = book.cancel_transactions(rows(trade("T&1"), trade("t2"), trade("T3", "Z")))
    assert verdicts(answers, "transaction_id") == {"accepted": ["T&1", "t2"], "warned": ["t2"], "refused": ["T3"]}
    assert booked(book)["code", "transaction_id"].rows() == [("A", "T2"), ("B", "T&1")]


def test_transactions_are_read_by_id(book):
    list(book.upsert_transactions([rows(trade("T1"), trade("T2"), trade("T2", "B"))], []))
    found = book.transactions(rows(trade("T2"), trade("t1"), trade("it's"), trade("T1", "Z")))
    assert found["code", "transaction_id"].rows() == [("A", "T2")]
    assert book.transactions(rows(trade("T9"))).schema == found.schema


def write(book, mode, *lots, keys=(), properties=()):
    return verdicts(book.write_holdings(mode, [rows(*lots)], keys, properties), "code")


def test_set_zeroes_what_it_is_not_sent_and_adjust_does_not(book):
    write(book, "Set", lot(ONE, 1), lot(TWO, 2), lot(ONE, 9, "B"))
    write(book, "Adjust", lot(ONE, 5, at=TUESDAY))
    assert held(book) == [(ONE, 5), (TWO, 2)]
    write(book, "Set", lot(THREE, 3, at=FRIDAY))
    assert held(book) == [(THREE, 3)]
    assert held(book, at=MONDAY) == [(ONE, 1), (TWO, 2)]
    assert held(book, code="B") == [(ONE, 9)]


def test_a_portfolio_can_be_set_to_nothing(book):
    write(book, "Set", lot(ONE, 1))
    assert write(book, "Set", lot(None, None, at=TUESDAY)) == {"accepted": ["A"]}
    assert held(book) == []


def test_an_adjustment_adds_to_what_was_written_for_the_same_instant(book):
    write(book, "Set", lot(THREE, 3))
    write(book, "Set", lot(ONE, 1, at=TUESDAY), lot(TWO, EXACT, at=TUESDAY))
    write(book, "Adjust", lot(ONE, 7, at=TUESDAY))
    assert held(book) == [(ONE, 7), (TWO, EXACT)]


def test_lots_are_summed_by_sub_holding_key(book):
    value = "Holding/Acme/Value"
    long = {STRATEGY: "Long", "purchase_date": MONDAY, "price": 1, "portfolio_cost": 1}
    lots = lot(ONE, 1, cost=10, **long, **{value: 3}), lot(ONE, 2, cost=5, **long, **{value: 4}), lot(ONE, 4, cost=1)
    write(book, "Set", *lots, keys=[STRATEGY], properties=[Property(value, "number")])
    write(book, "Adjust", lot(ONE, 6, cost=1))
    found = book.holdings(rows(lot(None, None, at=FRIDAY)), [value])["units", "cost", STRATEGY, value]
    assert sorted(found.rows()) == [(3, 15, "Long", "3"), (6, 1, None, None)]


def test_a_portfolio_s_lots_get_one_verdict(book):
    write(book, "Set", lot(THREE, 3))
    answered = write(book, "Set", lot(ONE, 1), lot("LUID_NOWHERE", 1), lot(ONE, 2, "B"), lot(ONE, 2, "Z"))
    assert answered == {"accepted": ["B"], "refused": ["A", "A", "Z"]}
    assert held(book) == [(THREE, 3)]


def test_an_identifier_belongs_to_one_legal_entity(book):
    firm, lei = "identifier:LegalEntity/Acme/Firm", "identifier:LegalEntity/Acme/Lei"
    first = rows({firm: "F1", lei: "L1", "display_name": "One"}, {firm: "F2", "display_name": "Two"})
    assert verdicts(book.upsert_legal_entities(first, []), firm) == {"accepted": ["F1", "F2"]}
    second = rows({firm: "F2", lei: "L1", "display_name": "Both"}, {firm: "F3", "display_name": "Three"})
    assert verdicts(book.upsert_legal_entities(second, []), firm) == {"accepted": ["F3"], "refused": ["F2"]}


def test_types_and_datasets_are_defined_once(book):
    fields = [Field("limit", "number", is_required=True), Field("since", "date"), Field("live", "boolean")]
    assert (book.entity_fields("Broker"), book.dataset_fields("Acme", "Limits")) == (None, None)
    for shape in (TypeDefinition("A", "B", fields), TypeDefinition("Later", "B", [])):
        book.define_entity_type("Broker", shape)
        book.define_dataset("Acme", "Limits", "Portfolio", shape)
    assert book.entity_fields("Broker") == book.dataset_fields("Acme", "Limits") == fields


def test_no_rows_make_no_answers(book):
    none = rows(trade("T1", **lot(ONE, 1) | {"code": "A"}, name="x")).clear()
    answers = [
        *book.upsert_transactions([none], []),
        *book.cancel_transactions(none),
        *book.write_holdings("Set", [none], [], []),
        *book.upsert_instruments("default", none, []),
        *book.upsert_portfolio_properties(none, []),
    ]
    assert verdicts(answers, "code") == {}
    assert book.holdings(none).is_empty()
    assert book.transactions(none).is_empty()
