"""Control and mapping files can tell the rules what is meant."""

import json

import pytest
from harness import APPLE, BP, NESTLE

from airflow_rcf.cli import main
from airflow_rcf.settings.errors import DefinitionError

TUESDAY = "2026-03-03"


def load(feed, kind, rows, mapping=None, spec=None, **how):
    spec = feed.spec(kind, DriveSubfolder="", FileNameMask="in.csv", **(spec or {}))
    return feed.run(spec, mapping, {"acme/in.csv": feed.rows(*rows)}, **how)


def pool(feed, first, second):
    specs = [
        feed.spec(
            "Holdings", DriveSubfolder="", FileReference=name, FileNameMask=f"{name}.csv", MappingFile=f"{name}.json"
        )
        for name in "ab"
    ]
    mappings = {"a.json": feed.mapping(holdings=first), "b.json": feed.mapping(holdings=second)}
    files = {"acme/a.csv": feed.rows(("G", APPLE, 5)), "acme/b.csv": feed.rows(("G", "CCY_USD", 6))}
    return feed.run(specs, mappings, files)


def test_closing_holdings_load_beside_the_days_trades(feed):
    load(feed, "Transactions", [("G", APPLE, 4, "2026-03-02T10:00:00Z")])
    assert "statedAt" in load(feed, "Holdings", [("G", APPLE, 10)]).messages
    assert (
        load(feed, "Holdings", [("G", APPLE, 10)], feed.mapping(holdings={"StatedAt": "Close"})).status == "Completed"
    )
    assert [one["units"] for one in feed.workspace.table("positions") if not one["luid"].startswith("CCY")] == [10]


def test_pooled_holdings_are_stated_at_the_close_together(feed):
    close = {"StatedAt": "Close", "DateFormats": ["yyyy-MM-dd"]}
    assert pool(feed, close, close | {"EffectiveDateSourceName": ""}).status == "Completed"
    assert [one["effectiveAt"] for one in feed.workspace.table("holdings")] == ["2026-03-02T23:59:59Z"] * 2


@pytest.mark.parametrize(("key", "value"), [("StatedAt", "Close"), ("Zeroes", "Own"), ("OnResend", "Keep")])
def test_pooled_mappings_must_agree(feed, key, value):
    with pytest.raises(DefinitionError, match=rf"control.json:\d+: .* need the same {key}, or each"):
        pool(feed, {key: value}, {})


def test_a_cut_label_and_stated_at_are_not_both_given(feed):
    with pytest.raises(DefinitionError, match=r"mapping.json:\d+: .*not both"):
        load(feed, "Holdings", [], feed.mapping(holdings={"StatedAt": "Close"}), {"CutLabel": "LDN"})


@pytest.mark.parametrize(("zeroes", "status", "added"), [("All", "Errored", {}), ("Own", "Completed", {BP: 2})])
def test_a_second_feed_zeroes_only_its_own(feed, zeroes, status, added):
    load(feed, "Holdings", [("G", APPLE, 1)])
    second = feed.define(feed.spec("Holdings"), feed.mapping(holdings={"Zeroes": zeroes})) | {"name": "second"}
    assert feed.workspace.run(second, {feed.file: feed.rows(("G", BP, 2))}).status == status
    assert {isin: units for (_, isin), units in feed.workspace.holdings.items()} == {APPLE: 1, **added}


@pytest.mark.parametrize(("adds_up", "held"), [(False, {}), (True, {("GROWTH", APPLE): 2})])
def test_rows_that_repeat_may_be_lots(feed, adds_up, held):
    load(feed, "Holdings", [("G", APPLE, 1)] * 2, feed.mapping(holdings={"AggregateDuplicatesByInstrument": adds_up}))
    assert feed.workspace.holdings == held


@pytest.mark.parametrize(
    ("choice", "status", "ids"), [("", "Errored", "ABC"), ("Cancel", "Completed", "AB"), ("Keep", "Completed", "ABC")]
)
def test_a_resend_of_transactions(feed, choice, status, ids):
    rows = [("G", APPLE, 1, "2026-03-02", "Buy", id) for id in "ABC"]
    load(feed, "Transactions", rows)
    assert load(feed, "Transactions", rows[:2], feed.mapping(transactions={"OnResend": choice})).status == status
    assert sorted(feed.workspace.transactions) == list(ids)


@pytest.mark.parametrize(
    ("choice", "status", "count"), [("", "Errored", 3), ("Cancel", "Completed", 2), ("Keep", "Completed", 3)]
)
def test_a_resend_of_adjustments(feed, choice, status, count):
    rows, mapping = [("G", isin, 1) for isin in (APPLE, BP, NESTLE)], {"Mode": "Adjust", "OnResend": choice}
    load(feed, "Holdings", rows, feed.mapping(holdings=mapping))
    assert load(feed, "Holdings", rows[:2], feed.mapping(holdings=mapping)).status == status
    assert len(feed.workspace.holdings) == count


@pytest.mark.parametrize(
    ("choice", "codes"), [("", ["GROWTH"]), ("Dataflow", ["INCOME"]), ("Portfolio", ["GROWTH", "INCOME"])]
)
def test_an_id_that_comes_for_a_second_portfolio(feed, choice, codes):
    load(feed, "Transactions", [("G", APPLE, 1)])
    load(feed, "Transactions", [("I", APPLE, 1)], feed.mapping(transactions={"IdsUniqueIn": choice}), run_date=TUESDAY)
    assert [one["code"] for one in feed.workspace.table("transactions")] == codes


@pytest.mark.parametrize(
    ("most", "price", "status"),
    [("", 900, "Errored"), ("Off", 900, "Completed"), ("", 120, "Completed"), (12.5, 120, "Errored")],
)
def test_how_far_a_price_may_move(feed, most, price, status):
    control = {
        "ScopeSourceName": "FundValue",
        "InstrumentIdTypeSourceName": "KindValue",
        "InstrumentIdSourceName": "IsinValue",
        "EffectiveDateSourceName": "DayValue",
        "PriceValueSourceName": "QtyValue",
        "MaxMovePercent": most,
    }
    mapping = feed.mapping(QuotesLoadControl=control)
    load(feed, "Quotes", [("G", APPLE, 100, "2026-03-02", "Isin")], mapping)
    assert load(feed, "Quotes", [("G", APPLE, price, TUESDAY, "Isin")], mapping, run_date=TUESDAY).status == status


@pytest.mark.parametrize(
    ("spec", "details", "status"),
    [
        ({}, {}, "Errored"),
        ({"IgnorePortfolioCodes": ["X*"]}, {}, "Completed"),
        ({"IgnorePortfolioCodes": ["Y"]}, {"IgnorePortfolioCodes": ["X1"]}, "Completed"),
    ],
)
def test_a_holding_that_moves_to_an_account_that_is_not_ours(feed, spec, details, status):
    load(feed, "Holdings", [("G", APPLE, 1), ("G", BP, 2)])
    rows = [("G", APPLE, 1, TUESDAY), ("X1", BP, 2, TUESDAY)]
    assert load(feed, "Holdings", rows, spec=spec, details=details, run_date=TUESDAY).status == status


def test_converting_keeps_what_is_said_and_adds_no_defaults(feed, capsys):
    said = {"StatedAt": "Close", "MaxZeroedPercent": 12.5}
    spec, mapping = feed.spec("Holdings", IgnorePortfolioCodes=["X*"]), feed.mapping(holdings=said)
    main(["convert", str(feed.workspace.define(feed.define(spec, mapping)))])
    details = json.loads(capsys.readouterr().out)["details"]
    config = details["tasks"][0]["processors"][-1]["config"]
    assert (details["ignorePortfolioCodes"], "zeroes" in config) == (["X*"], False)
    assert (config["statedAt"], config["maxZeroedPercent"]) == ("Close", 12.5)
