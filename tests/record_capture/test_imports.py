"""The seven load controls."""

import pytest
from harness import APPLE, BP, LUIDS

NEW, OTHER_NEW = "IE00B4L5Y983", "DE0007164600"
BY_FUND_AND_ISIN = {"KeyValueSources": ["FundValue", "IsinValue"], "SumValueSources": ["QtyValue"]}


def property(key, source, **keys):
    return {"LusidPropertyName": key, "ValueSourceName": source, **keys}


def identifier(type, source, **keys):
    return {"IdentifierType": type, "IdentifierValueSourceName": source, **keys}


def instruments(workspace):
    return {one["identifiers"]["Isin"]: one for one in workspace.table("instruments")}


def test_one_fund_code_feeds_every_linked_portfolio_whose_switch_is_on(feed):
    feed.workspace.seed({"portfolios": [feed.fund("TWIN", "G"), feed.fund("TRADES", "G", LoadPositions="false")]})
    mapping = feed.mapping(holdings={"Aggregator": BY_FUND_AND_ISIN})
    rows = feed.rows(("G", NEW, 1), ("G", NEW, 2, "2026-03-02", "Buy", "T2"), ("OTHER", OTHER_NEW, 4))
    outcome = feed.run(feed.spec("Transactions", "Holdings", "Instruments"), mapping, rows)
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 2, "skipped": 1})
    luid = instruments(feed.workspace)[NEW]["luid"]
    assert feed.workspace.holdings == {("GROWTH", luid): 3, ("TWIN", luid): 3}
    assert len(feed.workspace.table("transactions")) == 6
    assert OTHER_NEW not in instruments(feed.workspace)


def test_only_the_named_imports_run(feed):
    outcome = feed.run(feed.spec("Holdings"), files=feed.rows(("G", NEW, 1), ("I", BP, 2)))
    assert (outcome.status, list(outcome.failures)) == ("Errored", [2])
    assert (feed.workspace.holdings, feed.workspace.transactions, NEW in instruments(feed.workspace)) == (
        {("INCOME", BP): 2},
        {},
        False,
    )


def test_each_type_of_instrument_has_its_own_definition_and_properties(feed):
    control = {
        "InstrumentTypeSelectorSourceName": "KindValue",
        "InstrumentDefControls": [
            {
                "InstrumentType": "EQUITY",
                "InstrumentNameSourceName": "NoteValue",
                "DomesticCurrencySourceName": "UsdValue",
                "Properties": [property("Instrument/Acme/Tag", "NoteValue")],
            },
            {
                "InstrumentType": "SimpleInstrument",
                "InstrumentNameSourceName": "isincolumn",
                "DomesticCurrencySourceName": "UsdValue",
                "ForeignCurrencySourceName": "UsdValue",
            },
            {"InstrumentType": "Bond", "Properties": [property("Instrument/Acme/Coupon", "QtyValue")]},
        ],
        "CommonProperties": [property("Instrument/Acme/Tag", "KindValue")],
    }
    given = [(NEW, "equity"), (OTHER_NEW, "SimpleInstrument"), (BP, "Bond"), ("XS0000000009", "Bond")]
    rows = feed.rows(*(("", isin, 5, "", kind, "Named") for isin, kind in given))
    spec = feed.spec("Instruments", BloombergRefreshInstanceId="id-1")
    outcome = feed.run(spec, feed.mapping(instruments=control), rows)
    assert outcome.counts == {"loaded": 3, "failed": 1}
    assert "only EQUITY or SimpleInstrument can be created" in outcome.failures[5]
    made, refresh = instruments(feed.workspace), "Instrument/LUSIDConfig-Bloomberg-DLPerSecurity/RefreshReferenceData"
    assert [(made[isin]["name"], made[isin]["type"], made[isin]["properties"]) for isin in (NEW, OTHER_NEW)] == [
        ("Named", "Equity", {"Instrument/Acme/Tag": "Named", refresh: "id-1"}),
        (OTHER_NEW, "SimpleInstrument", {"Instrument/Acme/Tag": "SimpleInstrument", refresh: "id-1"}),
    ]
    assert made[BP]["properties"] == {"Instrument/Acme/Coupon": "5", "Instrument/Acme/Tag": "Bond"}


def test_new_instruments_go_in_the_first_scope_and_the_others_are_searched(feed):
    control = {"CommonProperties": [property("Instrument/Acme/Tag", "KindValue")]}
    spec = feed.spec("Instruments", "Holdings", InstrumentScopes=["Acme", "default"])
    for _ in range(2):
        outcome = feed.run(spec, feed.mapping(instruments=control), feed.rows(("G", NEW, 1), ("G", BP, 2)))
    assert (outcome.status, len(feed.workspace.table("instruments"))) == ("Completed", 4)
    made = instruments(feed.workspace)
    assert (made[NEW]["scope"], made[BP]["scope"]) == ("Acme", "default")
    assert feed.workspace.holdings == {("GROWTH", made[NEW]["luid"]): 1, ("GROWTH", BP): 2}


def test_an_identifier_that_is_not_unique_cannot_contradict_one_that_is(feed):
    identifiers = [identifier("Ticker", "NoteValue"), identifier("Isin", "IsinValue", IsUnique=True)]
    day = ("2026-03-02", "Buy")
    rows = feed.rows(("G", "", 1, *day, "US"), ("G", BP, 2, *day, "US"), ("I", NEW, 3, *day, "US"))
    outcome = feed.run(
        feed.spec("Instruments", "Holdings"), feed.mapping(instruments={"Identifiers": identifiers}), rows
    )
    assert feed.workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): 2}
    assert APPLE in outcome.failures[4]


def test_an_aggregate_with_a_bad_or_foreign_member_is_not_written(feed):
    mapping = feed.mapping(transactions={"Aggregator": BY_FUND_AND_ISIN | {"KeyValueSources": ["NoteValue"]}})
    given = [
        *[("G", APPLE, 1, "Buy", "SUM"), ("G", APPLE, 2, "Buy", "SUM"), ("OTHER", BP, 4, "Sell", "SUM")],
        *[("G", APPLE, 1, "Buy", "FUNDS"), ("I", APPLE, 1, "Buy", "FUNDS")],
        *[("G", APPLE, 1, "Buy", "ISINS"), ("G", BP, 1, "Buy", "ISINS")],
        *[("G", APPLE, 1, "Buy", "TYPES"), ("G", APPLE, 1, "Sell", "TYPES")],
        *[("G", APPLE, 1, "Buy", "BLANK"), ("G", APPLE, "", "Buy", "BLANK")],
    ]
    outcome = feed.run(feed.spec("Transactions"), mapping, feed.rows(*((*r[:3], "2026-03-02", *r[3:]) for r in given)))
    assert (feed.workspace.transactions, outcome.counts) == (
        {"SUM": 3},
        {"loaded": 2, "skipped": 1, "failed": 7, "pending": 1},
    )


def test_a_cancellation_is_not_added_to_the_trade_that_it_cancels(feed):
    control = {"Aggregator": BY_FUND_AND_ISIN, "CancelWhen": "KindValue InMapKeys CancelMap"}
    mapping = feed.mapping(transactions=control, ValueMaps=[{"Name": "CancelMap", "Map": {"CXL": "yes"}}])
    feed.run(feed.spec("Transactions"), mapping, feed.rows(("G", APPLE, 1), ("G", APPLE, 1)))
    assert feed.workspace.transactions == {"T1": 2}
    rows = feed.rows(("G", APPLE, 1), ("G", APPLE, 1, "2026-03-02", "CXL"))
    assert (feed.run(feed.spec("Transactions"), mapping, rows).status, feed.workspace.transactions) == ("Completed", {})


def test_portfolio_properties_are_written_before_holdings_look_for_their_switch(feed):
    feed.workspace.seed({"portfolios": [feed.fund("LATE", "L", LoadPositions="false")]})
    switch = {
        "FundCodeSourceName": "FundValue",
        "Properties": [property("Portfolio/rcf-config/LoadPositions", "OnValue")],
    }
    mapping = feed.mapping([{"Name": "OnValue", "Value": True}], PortfoliosLoadControl=switch)
    feed.run(feed.spec("Holdings", "Portfolios"), mapping, feed.rows(("L", APPLE, 1)))
    assert feed.workspace.holdings == {("LATE", APPLE): 1}


def test_a_property_has_its_own_date_formats_and_takes_the_cut_label(feed):
    feed.workspace.seed({"cutLabels": [{"code": "NY", "time": "16:00", "timeZone": "America/New_York"}]})
    dated = property("Holding/Acme/Due", "NoteValue", LusidPropertyDataType="date", DateFormats=["M/d/yyyy"])
    mapping = feed.mapping(holdings={"Properties": [dated], "DateFormats": ["dd/MM/yyyy"]})
    feed.run(feed.spec("Holdings", CutLabel="NY"), mapping, feed.rows(("G", APPLE, 1, "02/03/2026", "", "02/03/2026")))
    (holding,) = feed.workspace.table("holdings")
    assert (holding["effectiveAt"][:16], holding["properties"]["Holding/Acme/Due"][:16]) == (
        "2026-03-02T21:00",
        "2026-02-03T21:00",
    )


def test_quotes_legal_entities_and_datasets(feed):
    constants = {"Scope": "Px", "IdType": "Isin", "Entity": "Instrument"}
    mapping = feed.mapping(
        [{"Name": f"{name}Value", "Value": value} for name, value in constants.items()],
        QuotesLoadControl={
            "ScopeSourceName": "ScopeValue",
            "InstrumentIdTypeSourceName": "IdTypeValue",
            "InstrumentIdSourceName": "IsinValue",
            "PriceValueSourceName": "QtyValue",
            "CurrencySourceName": "UsdValue",
        },
        LegalEntitiesLoadControl={
            "DisplayNameSourceName": "IsinValue",
            "Identifiers": [
                identifier("LegalEntity/default/LEI", "KindValue"),
                identifier("LegalEntity/Acme/Id", "NoteValue"),
            ],
        },
        RelationalDatasetsLoadControl={
            "RelationalDatasetDefinitionScope": "Acme",
            "RelationalDatasetDefinitionCode": "Sizes",
            "EntityTypeSourceName": "EntityValue",
            "Identifiers": [identifier("Figi", "KindValue"), identifier("ClientInternal", "IsinValue")],
            "EffectiveAtSourceName": "DayValue",
            "ValueFieldsMap": {"Size": "QtyValue"},
            "MetaDataFieldsMap": {"Note": "NoteValue"},
        },
    )
    rows = feed.rows(("", APPLE, 1, "2026-03-02", "L1", "A"), ("", BP, 2, "2026-03-02", "", "B"))
    outcome = feed.run(feed.spec("Quotes", "LegalEntities", "RelationalDatasets"), mapping, rows)
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 2})
    assert {one["instrumentId"]: one["value"] for one in feed.workspace.table("quotes")} == {APPLE: 1, BP: 2}
    assert {one["displayName"]: one["identifiers"] for one in feed.workspace.table("legal-entities")} == {
        APPLE: {"LegalEntity/default/LEI": "L1", "LegalEntity/Acme/Id": "A"},
        BP: {"LegalEntity/Acme/Id": "B"},
    }
    assert sorted((one["values"]["Size"], one["values"]["Note"]) for one in feed.workspace.table("datasets")) == [
        ("1", "A"),
        ("2", "B"),
    ]


def test_a_legacy_conditional_source_and_a_map_from_a_view(feed):
    (views := feed.workspace.book / "views").mkdir()
    (views / "Policies.csv").write_text(f"Code,Luid\nP1,{LUIDS[BP]}\n")
    mapping = feed.mapping(
        [{"Name": "LuidValue", "ColumnReferences": ["IsinColumn"], "ValueMapName": "PolicyMap"}],
        instruments={"Identifiers": [identifier("LusidInstrumentId", "LuidValue")]},
        holdings={"QuantitySourceName": "SignedValue"},
        ConditionalValueSources=[
            {"Name": "ShortValue", "MathematicalExpression": "0 - QtyValue * 2"},
            {"Name": "SignedValue", "LogicalExpressions": [{"Condition": "", "Result": "ShortValue"}]},
        ],
        ValueMaps=[
            {"Name": "PolicyMap", "View": "Policies", "InputColumn": "Code", "OutputColumn": "Luid"},
            {"Name": "UnusedMap", "View": "Absent", "InputColumn": "A", "OutputColumn": "B"},
        ],
    )
    feed.run(feed.spec("Holdings"), mapping, feed.rows(("G", "P1", 3)))
    assert feed.workspace.holdings == {("GROWTH", BP): -6}


def test_a_dry_run_sees_the_instruments_that_it_would_create(feed):
    spec = feed.spec("Instruments", "Holdings", RenameAs="positions.csv")
    outcome = feed.run(spec, files=feed.rows(("G", NEW, 1), ("G", BP, 2)), is_dry=True)
    assert (outcome.status, outcome.counts) == ("Completed", {"loaded": 2})
    assert (
        feed.workspace.holdings,
        NEW in instruments(feed.workspace),
        list(feed.workspace.drive.rglob("positions.csv")),
    ) == (
        {},
        False,
        [],
    )


def test_an_unknown_security_does_not_fall_back_to_a_currency_identifier(feed):
    cash = {"Name": "CashValue", "ValueSources": ["UsdValue"], "IsCurrencyIdentifier": True}
    identifiers = [identifier("Isin", "IsinValue"), identifier("LusidInstrumentId", "CashValue", IsUnique=True)]
    mapping = feed.mapping([cash], instruments={"Identifiers": identifiers})
    outcome = feed.run(feed.spec("Holdings"), mapping, feed.rows(("G", NEW, 1), ("I", BP, 2), ("I", "", 3)))
    assert list(outcome.failures) == [2]
    assert feed.workspace.holdings == {("INCOME", BP): 2, ("INCOME", "CCY_USD"): 3}


def test_a_quantity_that_is_summed_under_another_name_is_added_up(feed):
    units = {"Name": "UnitsValue", "ColumnReferences": ["QtyColumn"]}
    mapping = feed.mapping([units], holdings={"QuantitySourceName": "UnitsValue", "Aggregator": BY_FUND_AND_ISIN})
    feed.run(feed.spec("Holdings"), mapping, feed.rows(("G", BP, 1), ("G", BP, 2)))
    assert feed.workspace.holdings == {("GROWTH", BP): 3}


def test_with_no_definitions_a_new_instrument_is_named_by_its_identifier(feed):
    mapping = feed.mapping(instruments={"InstrumentDefControls": []})
    outcome = feed.run(feed.spec("Instruments"), mapping, feed.rows(("", NEW, 1)))
    assert (outcome.status, instruments(feed.workspace)[NEW]["name"]) == ("Completed", NEW)


def test_a_row_with_no_fund_code_creates_no_instrument(feed):
    outcome = feed.run(feed.spec("Instruments", "Transactions"), files=feed.rows(("", NEW, 1), ("G", OTHER_NEW, 2)))
    assert outcome.counts == {"loaded": 1, "failed": 1}
    assert {NEW, OTHER_NEW} & set(instruments(feed.workspace)) == {OTHER_NEW}


@pytest.mark.parametrize(
    ("keys", "sums", "second", "units"),
    [
        ([], ["QtyValue"], 1, None),
        ([], ["CostValue"], 1, None),
        ([], [], 2, None),
        ([], [], 1, 1),
        (["CostValue"], ["QtyValue"], 1, 2),
        ([], ["QtyValue", "CostValue"], 2, 3),
    ],
)
@pytest.mark.parametrize("type", ["Holdings", "Transactions"])
def test_an_amount_that_is_not_summed_is_not_taken_from_one_of_several_rows(feed, type, keys, sums, second, units):
    aggregator = {"Aggregator": {"KeyValueSources": ["FundValue", "IsinValue", *keys], "SumValueSources": sums}}
    mapping = feed.mapping(
        [{"Name": "CostValue", "MathematicalExpression": "QtyValue * 10"}],
        holdings=aggregator | {"CostSourceName": "CostValue", "CurrencySourceName": "UsdValue"},
        transactions=aggregator | {"TotalConsiderationAmountSourceName": "CostValue"},
    )
    outcome = feed.run(feed.spec(type), mapping, feed.rows(("G", BP, 1), ("G", BP, second), ("I", BP, 7)))
    booked = {row["code"]: row["units"] for row in feed.workspace.table(type.lower())}
    assert (booked.get("GROWTH"), booked["INCOME"], list(outcome.failures)) == (units, 7, [] if units else [2, 3])


@pytest.mark.parametrize("order", [1, -1])
def test_rows_that_share_any_identifier_make_one_legal_entity_from_the_first(feed, order):
    lei, own = "LegalEntity/default/LEI", "LegalEntity/Acme/Id"
    identifiers = [identifier(lei, "KindValue"), identifier(own, "NoteValue")]
    mapping = feed.mapping(LegalEntitiesLoadControl={"DisplayNameSourceName": "FundValue", "Identifiers": identifiers})
    given = [("Top", "L1", ""), ("Both", "L1", "A"), ("Bottom", "", "A")][::order]
    rows = feed.rows(*((name, "", 1, "", *ids) for name, *ids in [*given, ("Neither", "", "")]))
    outcome = feed.run(feed.spec("LegalEntities"), mapping, rows)
    made = [(one["displayName"], one["identifiers"]) for one in feed.workspace.table("legal-entities")]
    assert (made, outcome.counts) == ([(given[0][0], {lei: "L1", own: "A"})], {"loaded": 3, "failed": 1})


@pytest.mark.parametrize("imports", [["Transactions"], ["Instruments", "Transactions"]])
@pytest.mark.parametrize("aggregating", [{}, {"Aggregator": BY_FUND_AND_ISIN}])
@pytest.mark.parametrize("condition", ['KindValue eq "CXL"', "KindValue InMapKeys CancelMap"])
def test_a_cancellation_needs_no_instrument(feed, imports, aggregating, condition):
    maps = [{"Name": "CancelMap", "Map": {"CXL": "yes"}}]
    mapping = feed.mapping(transactions={"CancelWhen": condition, **aggregating}, ValueMaps=maps)
    spec = feed.spec(*imports, MaxIngestionFailures=1)
    feed.run(spec, mapping, feed.rows(("G", APPLE, 1)))
    outcome = feed.run(spec, mapping, feed.rows(("G", "", 1, "2026-03-02", "CXL"), ("I", "", 1)))
    assert (outcome.status, list(outcome.failures), feed.workspace.transactions) == ("Completed", [3], {})
