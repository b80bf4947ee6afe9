"""What both books must do alike."""

from datetime import time, timedelta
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
    quote,
    rows,
    trade,
    verdicts,
)

from airflow_rcf.books.model import BUNDLE, FROM, SERIES_KEY, Field, Property, TypeDefinition
from airflow_rcf.books.rows import DATED_COLUMNS, INSTANT_COLUMNS, LOT_COLUMNS, TRANSACTION_COLUMNS
from airflow_rcf.expressions.dates import INSTANT, Cut
from airflow_rcf.expressions.numbers import NUMBER

EXACT = Decimal("12345678901234567890.123456789012345678")
FEE, VALUE = "Transaction/Acme/Fee", "Holding/Acme/Value"
MOMENT = timedelta(microseconds=1)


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


def test_no_rows_find_nothing_and_change_nothing(book):
    given = trade("T1") | lot(ONE, 1) | quote("X", MONDAY, 1) | {"mode": "Set", "key": SECTOR}
    none = rows(given | {"start": MONDAY, "end": MONDAY}).clear()
    list(book.upsert_transactions([rows(trade("T1"))], []))
    answers = [
        *book.restore_transactions(none),
        *book.replace_adjustments(none),
        *book.delete_quotes(none),
        *book.unset_instrument_values("default", none),
    ]
    assert verdicts(answers, "code") == {}
    assert book.find_transactions(none).schema == TRANSACTION_COLUMNS
    assert book.transactions_between(none).schema == DATED_COLUMNS
    assert book.adjustments(none).schema == INSTANT_COLUMNS | {"mode": pl.String} | LOT_COLUMNS
    amounts = dict.fromkeys(["units", "cost", "portfolio_cost"], NUMBER)
    assert book.positions(none).schema == INSTANT_COLUMNS | dict.fromkeys(["luid", "currency"], pl.String) | amounts
    found = {"effective_at": INSTANT, "quoted_at": INSTANT, "value": NUMBER, "currency": pl.String}
    assert book.latest_quotes(none).schema == dict.fromkeys(SERIES_KEY, pl.String) | found | {"scale_factor": NUMBER}


def book_trades(book, *trades, properties=()):
    assert "refused" not in verdicts(book.upsert_transactions([rows(*trades)], properties), "code")


@pytest.mark.parametrize("others", [0, 40, 400])
@pytest.mark.parametrize("date", [TUESDAY, None])
def test_a_transaction_is_found_whatever_its_date(book, others, date):
    assert book.find_transactions(rows(trade("T1"))).schema == TRANSACTION_COLUMNS
    dates = {"early": MONDAY, "same": TUESDAY, "late": FRIDAY, "unsought": TUESDAY}
    book_trades(book, *(trade(id, transaction_date=at) for id, at in dates.items()), trade("early", "B"))
    ids = ["early", "same", "same", "late", "UNSOUGHT", "it's", *(f"absent-transaction-{n}" for n in range(others))]
    sought = rows(*(trade(id, code) for id in ids for code in "AZ")).with_columns(
        transaction_date=pl.lit(date, INSTANT)
    )
    found = book.find_transactions(sought).sort("transaction_date")
    assert found["code", "transaction_id"].rows() == [("A", "early"), ("A", "same"), ("A", "late")]


def test_transactions_are_found_with_every_property_that_they_have(book):
    trades = trade("T1", **{STRATEGY: 'a "{,\\'}), trade("T2", **{FEE: Decimal("1.50")}), trade("T3")
    book_trades(book, *trades, properties=[Property(STRATEGY), Property(FEE, "number")])
    found = book.find_transactions(rows(*trades)).sort("transaction_id")
    assert found.schema == TRANSACTION_COLUMNS | {FEE: pl.String, STRATEGY: pl.String}
    assert found[FEE, STRATEGY].rows() == [(None, 'a "{,\\'), ("1.5", None), (None, None)]
    assert book.find_transactions(rows(trade("T3"))).schema == TRANSACTION_COLUMNS


def test_a_span_includes_both_its_ends(book):
    dates = [MONDAY - MOMENT, MONDAY, TUESDAY, TUESDAY + MOMENT]
    book_trades(book, *(trade(f"T{n}", transaction_date=at) for n, at in enumerate(dates)), trade("T1", "B"))
    spans = [("A", MONDAY, TUESDAY), ("A", MONDAY, MONDAY), ("Z", MONDAY, FRIDAY)]
    found = book.transactions_between(rows(*({"scope": "Acme", "code": c, "start": s, "end": e} for c, s, e in spans)))
    assert sorted(found.rows()) == [("Acme", "A", "T1", ONE, MONDAY), ("Acme", "A", "T2", ONE, TUESDAY)]


def test_a_transaction_is_restored_exactly(book):
    broker = "Transaction/Acme/Broker"
    trades = trade("T1", price=EXACT, **{STRATEGY: "007", FEE: EXACT}), trade("T2")
    book_trades(book, *trades, properties=[Property(STRATEGY), Property(FEE, "number")])
    before = book.find_transactions(rows(*trades)).sort("transaction_id")
    amended = trade("T1", units=9, source="X", transaction_date=FRIDAY, **{STRATEGY: "Short", broker: "B"})
    book_trades(book, amended, properties=[Property(STRATEGY), Property(broker)])
    list(book.cancel_transactions(rows(trade("T2"))))
    given = pl.concat([before, before[:1].with_columns(code=pl.lit("Z"))])
    given = given.with_columns(pl.lit("x").alias(name) for name in (f"rcf:old:{broker}", BUNDLE, "rcf:row"))
    for _ in range(2):
        answers = list(book.restore_transactions(given))
        assert verdicts(answers, "code") == {"accepted": ["A", "A"], "refused": ["Z"]}
        assert pl.concat(one.rows for one in answers if one.verdict == "accepted").equals(given[:2])
        assert book.find_transactions(before).sort("transaction_id").equals(before)


def positions(book, *columns, at=FRIDAY, code="A", keys=()):
    return book.positions(rows(lot(None, None, code, at)), keys).select("luid", "units", *columns).rows()


def test_later_transactions_move_positions_and_cash(book):
    write(book, "Set", lot(ONE, 100, cost=1000), lot(TWO, 200, currency=None))
    later = {"transaction_date": TUESDAY}
    book_trades(
        book,
        trade("stated-already", units=7, amount=7),
        trade("buy", units=20, amount=500, **later),
        trade("sell", type="Sell", units=40, amount=900, transaction_date=FRIDAY),
        trade("out", type="StockOut", luid=TWO, units=200, amount=1, **later),
        trade("in", type="StockIn", luid=THREE, units=3, amount=30, **later),
        trade("paid-in", type="FundsIn", luid="CCY_GBP", units=10, amount=10, currency="GBP", **later),
        trade("paid-out", type="FundsOut", luid="CCY_GBP", units=4, amount=4, currency="GBP", **later),
        trade("declared", type="Dividend", units=100, amount=5, **later),
        trade("unknown", type="Swop", units=1, amount=1, **later),
    )
    assert positions(book, "currency", "cost", at=MONDAY) == [(ONE, 100, "USD", 1000), (TWO, 200, "USD", 0)]
    assert positions(book, "cost") == [("CCY_GBP", 6, 6), ("CCY_USD", 405, 405), (ONE, 80, 1000), (THREE, 3, 30)]
    assert positions(book, code="Z") == []


def test_a_sale_of_more_than_is_held_opens_a_short_position(book):
    sale = trade("T2", type="Sell", units=15, amount=300, transaction_date=TUESDAY)
    book_trades(book, trade("T1", units=10, amount=100), sale)
    assert positions(book, "cost") == [("CCY_USD", 200, 200), (ONE, -5, -100)]


def test_an_adjust_restates_only_its_own_positions(book):
    book_trades(book, trade("T1", units=10, amount=5), trade("T2", luid=TWO, units=20), trade("T3", luid=THREE))
    write(book, "Adjust", lot(ONE, 3, at=TUESDAY, portfolio_cost=8), lot(THREE, 0, at=TUESDAY))
    assert positions(book) == [("CCY_USD", -5), (ONE, 3), (TWO, 20)]
    assert positions(book, "portfolio_cost")[1] == (ONE, 3, 8)


def test_a_sub_holding_key_splits_positions_in_the_portfolios_that_use_it(book):
    write(book, "Set", lot(ONE, 1, **{STRATEGY: "Long", VALUE: "v"}), keys=[STRATEGY], properties=[Property(VALUE)])
    trades = (
        trade(f"T{n}", code, type="StockIn", transaction_date=TUESDAY, **{STRATEGY: strategy, FEE: str(n)})
        for code in "AB"
        for n, strategy in enumerate(["Long", "Short", None])
    )
    book_trades(book, *trades, properties=[Property(STRATEGY), Property(FEE)])
    found = positions(book, STRATEGY, VALUE, keys=[STRATEGY, VALUE])
    assert set(found) == {(ONE, 2, "Long", "v"), (ONE, 1, "Short", None), (ONE, 1, None, None)}
    assert positions(book, STRATEGY, code="B", keys=[STRATEGY]) == [(ONE, 3, None)]


@pytest.mark.parametrize("at", [MONDAY, TUESDAY])
@pytest.mark.parametrize(("first", "second"), [("USD", "USD"), ("USD", None), (None, "USD")])
def test_an_adjust_spares_the_same_instrument_in_another_currency(book, at, first, second):
    write(book, "Set", lot(ONE, 100, currency="GBP"), lot(ONE, 50, currency=first))
    write(book, "Adjust", lot(ONE, 7, at=at, currency=second))
    assert positions(book, "currency") == [(ONE, 100, "GBP"), (ONE, 7, "USD")]
    assert sorted(held(book)) == [(ONE, 7), (ONE, 100)]


@pytest.mark.parametrize("at", [MONDAY, TUESDAY])
@pytest.mark.parametrize(("first", "second"), [("USD", None), (None, "USD")])
def test_a_currency_that_nobody_has_given_is_the_same_as_any(book, at, first, second):
    new = rows({"name": "Plain", "identifier:ClientInternal": "plain"})
    [luid] = verdicts(book.upsert_instruments("default", new, []), "luid")["accepted"]
    write(book, "Set", lot(luid, 50, currency=first))
    write(book, "Adjust", lot(luid, 7, at=at, currency=second))
    book_trades(book, trade("T1", type="StockIn", luid=luid, transaction_date=FRIDAY))
    assert positions(book, "currency") == [(luid, 8, "USD")]


def adjustments(book):
    instants = rows(*(lot(None, None, code, at) for code in "ABZ" for at in (MONDAY, TUESDAY, FRIDAY)))
    return book.adjustments(instants).sort("code", "effective_at", "luid", "units")


def write_adjustments(book):
    full = {"cost": EXACT, "portfolio_cost": 2, "price": 3, "purchase_date": MONDAY, "settlement_date": TUESDAY}
    long = {STRATEGY: "Long", VALUE: Decimal("1.50")}
    lots = lot(ONE, 1, **full, **long), lot(ONE, 2, **long), lot(TWO, 0, currency=None)
    write(book, "Set", *lots, keys=[STRATEGY], properties=[Property(VALUE, "number")])
    write(book, "Adjust", lot(THREE, 3, at=TUESDAY))
    write(book, "Set", lot(None, None, "B"))


def test_an_adjustment_is_read_as_it_was_written(book):
    write_adjustments(book)
    found = adjustments(book)
    assert found.columns == [*INSTANT_COLUMNS, "mode", *LOT_COLUMNS, STRATEGY, VALUE]
    assert found.drop("scope").rows() == [
        ("A", MONDAY, "Set", ONE, "USD", 1, EXACT, 2, 3, MONDAY, TUESDAY, "Long", "1.5"),
        ("A", MONDAY, "Set", ONE, "USD", 2, *[None] * 5, "Long", "1.5"),
        ("A", MONDAY, "Set", TWO, None, 0, *[None] * 7),
        ("A", TUESDAY, "Adjust", THREE, "USD", 3, *[None] * 7),
        ("B", MONDAY, "Set", *[None] * 10),
    ]


@pytest.mark.parametrize("merges", [False, True])
@pytest.mark.parametrize("mode", ["Set", "Adjust"])
def test_adjustments_are_put_back_exactly(book, tenant, mode, merges):
    tenant.merges_adjustments = merges
    write_adjustments(book)
    before = adjustments(book)
    instants = [("A", MONDAY), ("A", TUESDAY), ("B", MONDAY), ("A", FRIDAY), ("B", FRIDAY)]
    write(book, mode, *(lot(TWO, 9, code, at, currency="GBP") for code, at in instants))
    removals = rows(lot(None, None, at=FRIDAY), lot(None, None, "B", FRIDAY, mode="Adjust")).drop("units")
    given = pl.concat([before, removals], how="diagonal").with_columns(pl.lit("x").alias(f"rcf:old:{VALUE}"))
    for _ in range(2):
        answers = book.replace_adjustments(given)
        assert verdicts(answers, f"rcf:old:{VALUE}") == {"accepted": ["x"] * 7}
        assert adjustments(book).equals(before)


def test_an_instant_s_replacement_gets_one_verdict(book):
    write(book, "Set", lot(THREE, 3))
    lots = lot(ONE, 1), lot("LUID_NOWHERE", 1), lot(ONE, 2, "B"), lot(ONE, 2, "Z")
    answers = book.replace_adjustments(rows(*(one | {"mode": "Adjust"} for one in lots)))
    assert verdicts(answers, "code") == {"accepted": ["B"], "refused": ["A", "A", "Z"]}
    assert adjustments(book)["code", "mode", "luid"].rows() == [("A", "Set", THREE), ("B", "Adjust", ONE)]


@pytest.mark.parametrize("hours", [2, 30])
def test_the_latest_quote_of_a_series_is_found_however_old(book, hours):
    old, times = MONDAY.replace(year=1990), [MONDAY + timedelta(hours=n) for n in range(hours)]
    quotes = quote("Old", old, EXACT, scale_factor=100), quote("X", old, 5, price_source="Bank")
    list(book.upsert_quotes(rows(*quotes, *(quote("X", at, n) for n, at in enumerate(times)))))
    absent = quote("X", MONDAY - MOMENT), quote("x", FRIDAY), quote("X", FRIDAY, scope="Other")
    sought = rows(*absent, quote("Old", MONDAY), quotes[1], *(quote("X", at + MOMENT) for at in times))
    found = book.latest_quotes(sought).sort("effective_at")
    assert found["price_source", "effective_at", "quoted_at", "value", "currency", "scale_factor"].rows() == [
        ("Bank", old, old, 5, "USD", None),
        (None, MONDAY, old, EXACT, "USD", 100),
        *((None, at + MOMENT, at, n, "USD", None) for n, at in enumerate(times)),
    ]


def test_a_quote_is_deleted_whether_or_not_it_is_there(book):
    quotes = rows(quote("X", MONDAY, 1), quote("X", TUESDAY, 2), quote("X", TUESDAY, 3, price_source="Bank"))
    list(book.upsert_quotes(quotes))
    for _ in range(2):
        answers = book.delete_quotes(rows(quote("X", TUESDAY), quote("Y", TUESDAY)))
        assert verdicts(answers, "instrument_id") == {"accepted": ["X", "Y"]}
        assert sorted(book.latest_quotes(quotes)["value"]) == [1, 1, 3]


def test_an_instrument_s_values_are_removed(book):
    isin, rating = "Instrument/default/Isin", "Instrument/Acme/Rating"
    rated = rows({"luid": ONE, rating: "AA", rating + FROM: MONDAY})
    list(book.upsert_instruments("default", rated, [Property(rating, is_perpetual=False)]))
    pairs = [
        (ONE, SECTOR),
        (ONE, isin),
        (ONE, rating),
        (TWO, "Instrument/Acme/Never"),
        (PRIVATE, isin),
        ("LUID_0", isin),
    ]
    for _ in range(2):
        answers = book.unset_instrument_values("default", rows(*({"luid": luid, "key": key} for luid, key in pairs)))
        assert verdicts(answers, "luid") == {"accepted": [ONE, ONE, ONE, TWO, PRIVATE], "refused": ["LUID_0"]}
    assert find(book, "ClientInternal", "c1", keys=[SECTOR, isin, rating]).row(0)[-3:] == (None, None, None)
    assert find(book, "Isin", "US1", scope="Private").is_empty()
    assert len(find(book, "Isin", "TWIN")) == 2


def test_many_transactions_that_share_properties_are_found(book, tenant, monkeypatch):
    monkeypatch.setattr("airflow_rcf.books.local.transactions._FEW_KEYS", 10)
    tenant.page_size = 100
    trades = [trade(f"T{n:02}", **{STRATEGY: ["Long", 'a\\"', None][n % 3]}) for n in range(60)]
    book_trades(book, *trades, trade("T00", "B"), properties=[Property(STRATEGY)])
    found = book.find_transactions(rows(*trades)).sort("transaction_id")
    assert found[STRATEGY].to_list() == [one[STRATEGY] for one in trades]
