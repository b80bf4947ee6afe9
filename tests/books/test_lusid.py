"""What only a tenant does: caps, refusals, warnings and faults."""

from contextlib import closing
from datetime import timedelta

import polars as pl
import pytest
from books.examples import (
    FRIDAY,
    LINK,
    MONDAY,
    ONE,
    PRIVATE,
    STRATEGY,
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
from fake_tenant import Fault
from fake_tenant.entities import define_task
from fake_tenant.instruments import define

from airflow_rcf.books.lusid.sending import Remark, Reply
from airflow_rcf.books.model import BUNDLE, FROM, UNTIL, Property
from airflow_rcf.books.opening import open_book
from airflow_rcf.settings.errors import Stop, Transient

UPSERT = "POST .*/transactions"


def send(book, *ids, **more):
    return list(book.upsert_transactions([rows(*(trade(id, **more) for id in ids))], []))


def test_batches_keep_to_the_cap(lusid, tenant):
    many = rows(trade("")).select(pl.exclude("transaction_id"))[[0] * 10_001].with_row_index("transaction_id")
    answers = lusid.upsert_transactions([many.cast({"transaction_id": pl.String})], [])
    assert len(verdicts(answers, "transaction_id")["accepted"]) == 10_001
    assert sorted(len(call.json) for call in tenant.calls(UPSERT)) == [1, 10_000]


def test_each_row_reaches_its_own_portfolio_once(lusid, monkeypatch):
    monkeypatch.setattr("airflow_rcf.books.lusid.transactions._MOST_WRITTEN", 2)
    monkeypatch.setattr("airflow_rcf.books.lusid.transactions._CELLS_AT_A_TIME", 60)
    given = rows(*(trade(f"T{n}", code, units=n) for n, code in enumerate("ABAACABAAB")))
    answered = verdicts(lusid.upsert_transactions(given.iter_slices(4), []), "transaction_id")
    assert answered == {"accepted": given["transaction_id"].to_list()}
    assert booked(lusid).sort("units").select(given.columns).equals(given)


def test_each_row_of_a_2xx_gets_its_own_verdict(lusid, tenant):
    tenant.poison, tenant.needs_approval, tenant.forgotten = "BAD", "LARGE", "LOST"
    answers = send(lusid, "T1", "BAD", "LARGE", "LOST", "T2")
    assert verdicts(answers, "transaction_id") == {
        "accepted": ["T1", "T2"],
        "pending": ["LARGE"],
        "refused": ["BAD", "LOST"],
    }
    assert "BAD is not allowed" in messages(answers)


def test_a_malformed_row_does_not_sink_its_batch(lusid, tenant):
    tenant.malformed = "ODD"
    answers = send(lusid, *(f"T{n}" for n in range(30)), "ODD")
    assert verdicts(answers, "transaction_id")["refused"] == ["ODD"]
    assert len(booked(lusid)) == 30


@pytest.mark.parametrize("how", ["poison", "malformed"])
def test_a_refused_leg_leaves_its_sibling_as_it_was(lusid, tenant, how):
    send(lusid, "1a")
    setattr(tenant, how, "BAD")
    legs = rows(*(trade(id, units=2, **{BUNDLE: id[0]}) for id in ("0a", "0b", "1a", "1BAD", "2a", "2b")))
    answers = list(lusid.upsert_transactions([legs], []))
    assert verdicts(answers, "transaction_id") == {"accepted": ["0a", "0b", "2a", "2b"], "refused": ["1BAD", "1a"]}
    assert booked(lusid)["units"].to_list() == [2, 2, 1, 2, 2]


def test_a_batch_that_is_wrong_throughout_is_not_sent_row_by_row(lusid, tenant, monkeypatch):
    monkeypatch.setattr("airflow_rcf.books.lusid.sending._MOST_SPLITS", 3)
    tenant.malformed = "Buy"
    assert len(verdicts(send(lusid, *(f"T{n}" for n in range(50))), "transaction_id")["refused"]) == 50
    assert len(tenant.calls(UPSERT)) == 7


def test_an_unknown_transaction_type_is_loaded_with_a_warning(lusid):
    answers = send(lusid, "T1", type="Swop")
    assert verdicts(answers, "transaction_id") == {"accepted": ["T1"], "warned": ["T1"]}
    assert "TransactionTypesNotFound" in messages(answers)
    assert [answer.verdict for answer in answers if answer.needs_attention] == ["warned"]


def test_nothing_stays_on_an_instrument_that_the_portfolio_cannot_see(lusid):
    assert verdicts(send(lusid, "T1", luid=PRIVATE), "transaction_id") == {"refused": ["T1"]}
    assert booked(lusid).is_empty()
    assert verdicts(lusid.write_holdings("Set", [rows(lot(PRIVATE, 1))], [], []), "code") == {"refused": ["A"]}
    assert held(lusid) == []


def test_a_warning_that_names_no_transaction_is_not_lost(lusid, monkeypatch):
    warnings = {"metadata": {"warnings": [{"type": "UnresolvedInstruments"}]}}
    monkeypatch.setattr("fake_tenant.portfolios.warnings", lambda **_: warnings)
    assert "UnresolvedInstruments" in messages(send(lusid, "T1"))


def test_a_cost_needs_a_currency(lusid, tenant):
    answers = list(lusid.write_holdings("Set", [rows(lot(ONE, 1, cost=5, currency=None), lot(TWO, 1))], [], []))
    assert verdicts(answers, "luid") == {"refused": [ONE, TWO]}
    assert not tenant.calls("PUT")


def test_many_ids_are_cancelled_in_calls_that_fit_a_url(lusid, tenant):
    tenant.page_size = 100
    send(lusid, *(ids := [f"{n}-{'x' * 250}" for n in range(45)]), "kept")
    assert verdicts(lusid.cancel_transactions(rows(*map(trade, ids))), "transaction_id") == {"accepted": sorted(ids)}
    assert booked(lusid)["transaction_id"].to_list() == ["kept"]


def test_sub_groups_are_followed_even_in_a_circle(lusid, tenant):
    tenant.groups["Acme", "Pair"]["subGroups"] = [{"scope": "Acme", "code": "Empty"}]
    tenant.groups["Acme", "Empty"] = {
        "portfolios": [{"scope": "Other", "code": "A"}],
        "subGroups": [{"scope": "Acme", "code": "Pair"}],
    }
    assert lusid.portfolio_group("Acme", "Pair").rows() == [("Acme", "A"), ("Acme", "B"), ("Other", "A")]


def test_an_inactive_instrument_is_not_found_and_an_unknown_type_stops(lusid, tenant):
    tenant.instruments[ONE]["state"] = "Inactive"
    assert lusid.find_instruments("default", "Isin", pl.Series(["US1"])).is_empty()
    with pytest.raises(Stop, match=r'no instrument identifier type "Isn"\. Did you mean "Isin"'):
        lusid.find_instruments("default", "Isn", pl.Series(["US1"]))


def test_other_types_are_created_as_simple_instruments(lusid, tenant):
    bond = {"name": "Bond", "type": "Bond", "currency": "EUR", "foreign_currency": "USD", "identifier:Figi": "F1"}
    given = rows(bond, bond | {"currency": None, "identifier:Figi": "F2"})
    answered = verdicts(lusid.upsert_instruments("default", given, []), "identifier:Figi")
    assert answered == {"accepted": ["F1", "F2"], "warned": ["F2"]}
    first, second = (one["instrumentDefinition"] for one in list(tenant.instruments.values())[-2:])
    assert (first["simpleInstrumentType"], first["fgnCcys"], second) == ("Bond", ["USD"], None)


def test_the_tenant_s_definition_decides_how_a_property_is_sent(lusid, tenant):
    rating, limit = "Portfolio/Acme/Rating", "Portfolio/Acme/Limit"
    dated = {key + end: MONDAY for key in (rating, LINK) for end in (FROM, UNTIL)}
    given = rows({"scope": "Acme", "code": "A", rating: "AA", LINK: 5, limit: "high", **dated})
    list(lusid.upsert_portfolio_properties(given, [Property(rating, "string", False), Property(LINK, "number", False)]))
    stored = tenant.portfolios["Acme", "A"].properties
    assert stored[rating]["effectiveFrom"] == "2025-03-10T00:00:00Z"
    assert stored[LINK] == {"key": LINK, "value": {"labelValue": "5"}}
    define(tenant, limit, "number")
    with pytest.raises(Stop, match="defines Portfolio/Acme/Limit as a number"):
        list(lusid.upsert_portfolio_properties(given, [Property(limit)]))
    with pytest.raises(Stop, match=r"would not define the property Portfolio/default/X: .* protected"):
        list(lusid.upsert_portfolio_properties(given, [Property("Portfolio/default/X")]))


def test_a_connection_can_forbid_creating_definitions(environment, tenant, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LUSID_DEFAULT", tenant.connection(create_definitions=False))
    lots = [rows(lot(ONE, 1, **{STRATEGY: "Long"}))]
    with closing(open_book(environment)) as book:
        with pytest.raises(Stop, match="no definition of the property Transaction/Acme/Strategy"):
            list(book.write_holdings("Set", lots, [STRATEGY], []))
        define(tenant, STRATEGY)
        with pytest.raises(Stop, match="not a sub-holding key of Acme/A"):
            list(book.write_holdings("Set", lots, [STRATEGY], []))
    assert not tenant.calls("POST|PUT|PATCH")


def test_what_was_accepted_is_told_before_a_lasting_fault(lusid, tenant):
    tenant.faults.append(Fault("POST .*/B/transactions", 503, times=99))
    answers = []
    with pytest.raises(Transient, match="503"):
        answers.extend(lusid.upsert_transactions([rows(trade("T1", "A"), trade("T2", "B"), trade("T3", "C"))], []))
    assert verdicts(answers, "transaction_id") == {"accepted": ["T1", "T3"]}


@pytest.mark.parametrize("fault", [Fault("POST /workflow", after_commit=True), Fault("POST /workflow", 500)])
def test_an_unanswered_call_makes_one_task(lusid, tenant, fault):
    define_task(tenant, "Ops", "Review", firm="String")
    tenant.faults.append(fault)
    tasks = rows(*({"correlation_id": f"c{n}", "field:firm": "F"} for n in range(3)))
    for _ in range(2):
        assert verdicts(lusid.create_tasks("Ops", "Review", tasks, "Start"), "correlation_id") == {
            "accepted": ["c0", "c1", "c2"]
        }
    assert [task["state"] for task in tenant.tasks] == ["Start"] * 3


def test_a_staged_cancellation_is_not_taken_for_done(lusid, tenant):
    send(lusid, "T1", "LARGE")
    tenant.needs_approval = "LARGE"
    answers = lusid.cancel_transactions(rows(trade("T1"), trade("LARGE")))
    assert verdicts(answers, "transaction_id") == {"accepted": ["T1"], "pending": ["LARGE"]}


@pytest.mark.parametrize("type", ["CannotChangeInstrumentType", "IdentifierMustRemainUnchanged", "NoChangeAllowed"])
def test_a_refusal_to_change_is_not_taken_for_no_change(type):
    reply = Reply(failed={"0": Remark(type), "1": Remark("Unchanged")})
    assert verdicts(reply.answers(rows({"id": "a"}, {"id": "b"})), "id") == {"accepted": ["b"], "refused": ["a"]}


def test_replacing_every_unique_identifier_makes_no_duplicate(lusid, tenant):
    given = rows({"luid": ONE, "identifier:ClientInternal": "other"}, {"luid": TWO, "identifier:Figi": "BBG1"})
    assert verdicts(lusid.upsert_instruments("default", given, []), "luid") == {"accepted": [TWO], "refused": [ONE]}
    assert len(tenant.instruments) == 4


def calls_to_find(lusid, tenant, ids):
    """How many are found, and by how many listings and how many filters."""
    tenant.requests.clear()
    found = lusid.find_transactions(rows(*(trade(id, transaction_date=TUESDAY) for id in ids)))
    filters = sum("filter" in call.query for call in tenant.requests)
    return len(found), len(tenant.requests) - filters, filters


def test_finding_transactions_takes_few_calls(lusid, tenant):
    tenant.page_size = 1000
    ids = [f"{n:0>45}" for n in range(100)]
    assert calls_to_find(lusid, tenant, ids[:5]) == (0, 0, 1)
    assert calls_to_find(lusid, tenant, ids) == (0, 3, 0)
    send(lusid, *ids, transaction_date=TUESDAY)
    assert calls_to_find(lusid, tenant, ids) == (100, 1, 0)
    assert calls_to_find(lusid, tenant, [*ids, "new"]) == (100, 1, 1)


def test_a_long_history_is_not_listed_to_find_new_ids(lusid, tenant):
    send(lusid, *(f"old-{n}" for n in range(200)), moved := "0" * 45)
    ids = [moved, *(f"{n:0>45}" for n in range(1, 50))]
    assert calls_to_find(lusid, tenant, ids) == (1, 5, 5)


@pytest.mark.parametrize("read", ["find_transactions", "transactions_between", "positions", "adjustments"])
def test_only_a_missing_portfolio_is_taken_for_an_empty_one(lusid, tenant, read):
    tenant.faults.append(Fault("GET", 404))
    with pytest.raises(Stop, match="404"):
        getattr(lusid, read)(rows(trade("T1", effective_at=MONDAY, start=MONDAY, end=MONDAY)))


def test_cash_in_several_lots_is_refused(lusid):
    answers = list(lusid.write_holdings("Set", [rows(lot("CCY_USD", 1), lot("CCY_USD", 2))], [], []))
    assert "several tax lots" in messages(answers)


@pytest.mark.parametrize("call", ["POST .*/holdings$", "POST .*cancelAdjustment"])
def test_a_replacement_that_is_cut_short_loses_no_lot_that_should_stay(lusid, tenant, call):
    tenant.merges_adjustments = True
    list(lusid.write_holdings("Adjust", [rows(lot(ONE, 1), lot(TWO, 2))], [], []))
    account = {"scope": "Acme", "code": "Custody"}
    tenant.portfolios["Acme", "A"].adjustments[MONDAY]["adjustments"][0]["custodianAccountId"] = account
    wanted = rows(lot(ONE, 1, mode="Adjust"))
    tenant.faults.append(Fault(call, 503, times=6))
    with pytest.raises(Transient):
        list(lusid.replace_adjustments(wanted))
    assert (ONE, 1) in held(lusid)
    assert verdicts(lusid.replace_adjustments(wanted), "luid") == {"accepted": [ONE]}
    [kept] = tenant.portfolios["Acme", "A"].adjustments[MONDAY]["adjustments"]
    assert (kept["instrumentUid"], kept["custodianAccountId"]) == (ONE, account)


def test_quotes_at_many_instants_take_few_calls(lusid, tenant):
    tenant.page_size = 100
    ticks = rows(*(quote("X", TUESDAY + timedelta(minutes=n), n) for n in range(40)))
    list(lusid.upsert_quotes(rows(quote("X", MONDAY, 99))))
    tenant.requests.clear()
    assert (lusid.latest_quotes(ticks)["value"].to_list(), len(tenant.requests)) == ([99] * 40, 1)
    list(lusid.upsert_quotes(ticks))
    tenant.requests.clear()
    assert (sorted(lusid.latest_quotes(ticks)["value"]), len(tenant.requests)) == ([*range(40)], 2)
    tenant.faults.append(Fault("GET /api/api/quotes", 400))
    assert sorted(lusid.latest_quotes(ticks)["value"]) == [*range(40)]


def test_a_quote_that_lusid_would_not_delete_is_refused(lusid, tenant):
    quotes = rows(quote("Kept", FRIDAY, 1), quote("Gone", FRIDAY, 1))
    list(lusid.upsert_quotes(quotes[:1]))
    tenant.faults.append(Fault("POST .*delete", 403))
    assert verdicts(lusid.delete_quotes(quotes), "instrument_id") == {"accepted": ["Gone"], "refused": ["Kept"]}


def test_a_removal_that_goes_unanswered_is_accepted_when_repeated(lusid, tenant):
    tenant.faults.append(Fault("POST .*/LusidInstrumentId/", after_commit=True))
    answers = lusid.unset_instrument_values("default", rows({"luid": ONE, "key": "Instrument/default/Isin"}))
    assert verdicts(answers, "luid") == {"accepted": [ONE]}
