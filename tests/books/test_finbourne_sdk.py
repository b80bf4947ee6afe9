"""FINBOURNE's own SDK drives the fake tenant, which checks its paths and replies against code that is not ours."""

import os

import pytest
from books.examples import LINK, ONE, SECTOR, STRATEGY
from fake_tenant.entities import define_task
from fake_tenant.server import ACCOUNT, ROUTES
from fake_tenant.signing_in import oauth

sdk = pytest.importorskip("finbourne.sdk.extensions")
DAY = "2025-03-10T00:00:00Z"
INSTRUMENT = {"instrumentIdentifiers": {"Instrument/default/LusidInstrumentId": ONE}}
TRADE = INSTRUMENT | {"transactionId": "T1", "type": "Buy", "transactionDate": DAY, "settlementDate": DAY, "units": 5}
TRADE |= {"totalConsideration": {"amount": 1.5, "currency": "USD"}}


def label(key, value):
    return {"key": key, "value": {"labelValue": value}}


def drive_portfolios(api, model):
    portfolios, trading = api("PortfoliosApi"), api("TransactionPortfoliosApi")
    first = portfolios.list_portfolios(property_keys=[LINK])
    assert portfolios.list_portfolios(page=first.next_page).values[0].id.code == "C"
    portfolios.upsert_portfolio_properties("Other", "A", {LINK: model("ModelProperty", label(LINK, "z"))})
    assert (
        portfolios.list_portfolios_for_scope("Other", property_keys=[LINK]).values[0].properties[LINK].value.label_value
        == "z"
    )
    assert len(api("PortfolioGroupsApi").get_portfolio_group("Acme", "Pair").portfolios) == 2
    assert api("CutLabelDefinitionsApi").get_cut_label_definition("Close").cut_local_time.hours == 16

    reply = trading.batch_upsert_transactions("Acme", "A", "Partial", {"0": model("TransactionRequest", TRADE)})
    assert reply.values["0"].instrument_uid == ONE
    assert trading.get_transactions("Acme", "A", filter="transactionId in 'T1'").values[0].units == 5
    trading.batch_upsert_transactions(
        "Acme", "A", "Partial", {"0": model("TransactionRequest", TRADE)}, preserve_properties=False
    )
    assert trading.get_transactions("Acme", "A", from_transaction_date=DAY, to_transaction_date=DAY).values
    trading.cancel_transactions("Acme", "A", ["T1"])

    trading.patch_portfolio_details(
        "Acme", "A", [model("Operation", {"op": "add", "path": "/subHoldingKeys", "value": [STRATEGY]})]
    )
    assert trading.get_details("Acme", "A").sub_holding_keys == [STRATEGY]
    holding = model("AdjustHoldingRequest", INSTRUMENT | {"taxLots": [{"units": 3}]})
    trading.adjust_holdings("Acme", "A", DAY, [holding])
    trading.set_holdings("Acme", "A", DAY, [holding])
    assert trading.get_holdings_adjustment("Acme", "A", DAY).unmatched_holding_method == "PositionToZero"
    assert trading.get_holdings("Acme", "A", DAY).values[0].units == 3
    one = model("CancelSingleHoldingAdjustmentRequest", INSTRUMENT | {"currency": "USD"})
    trading.cancel_single_adjust_holding("Acme", "A", DAY, one)
    trading.cancel_adjust_holdings("Acme", "A", DAY)


def drive_instruments(api, model):
    instruments = api("InstrumentsApi")
    assert instruments.get_instrument_identifier_types().values[0].is_unique_identifier_type
    new = {
        "name": "New",
        "identifiers": {"Figi": {"value": "F"}},
        "definition": {"instrumentType": "Equity", "domCcy": "USD"},
    }
    assert instruments.upsert_instruments({"0": model("InstrumentDefinition", new)}).values["0"].name == "New"
    sector = {"identifierType": "Figi", "identifier": "F", "properties": [label(SECTOR, "Oil")]}
    instruments.batch_upsert_instrument_properties(
        {"0": model("UpsertInstrumentPropertyRequest", sector)}, success_mode="Partial"
    )
    found = instruments.get_instruments("Figi", ["F", "absent"], property_keys=[SECTOR])
    assert (found.values["F"].properties[0].value.label_value, list(found.failed)) == ("Oil", ["absent"])
    assert instruments.list_instruments(instrument_property_keys=[SECTOR]).values[0].properties[0].key == SECTOR
    instruments.delete_instrument_properties("Figi", "F", [SECTOR])
    removal = model("UpdateInstrumentIdentifierRequest", {"type": "Isin"})
    assert "Isin" not in instruments.update_instrument_identifier("LusidInstrumentId", ONE, removal).identifiers
    sought = model("InstrumentSearchProperty", {"key": "Instrument/default/Isin", "value": "TWIN"})
    assert len(api("SearchApi").instruments_search([sought], mastered_only=True)[0].mastered_instruments) == 2


def drive_entities(api, model):
    text = {"scope": "system", "code": "string"}
    names = {"displayName": "Name", "description": "Text"}
    for domain in ("LegalEntity", "CustomEntity"):
        key = {"domain": domain, "scope": "Acme", "code": "Id", "displayName": "Id", "dataTypeId": text}
        key |= {"lifeTime": "Perpetual", "constraintStyle": "Identifier"}
        api("PropertyDefinitionsApi").create_property_definition(model("CreatePropertyDefinitionRequest", key))
        assert api("PropertyDefinitionsApi").get_property_definition(domain, "Acme", "Id").type == "Label"

    series = {
        "provider": "Client",
        "instrumentId": "X",
        "instrumentIdType": "Isin",
        "quoteType": "Price",
        "field": "mid",
    }
    quote = {"quoteId": {"quoteSeriesId": series, "effectiveAt": DAY}, "metricValue": {"value": 1, "unit": "USD"}}
    assert api("QuotesApi").upsert_quotes("Px", {"0": model("UpsertQuoteRequest", quote)}).values
    sought = {"0": model("QuoteSeriesId", series)}
    assert api("QuotesApi").get_quotes("Px", DAY, max_age="P200Y", request_body=sought).values
    assert api("QuotesApi").list_quotes_for_scope("Px", filter="quoteId.quoteSeriesId.instrumentId in 'X'").values
    assert api("QuotesApi").delete_quotes("Px", {"0": model("QuoteId", quote["quoteId"])}).values

    firm = model(
        "UpsertLegalEntityRequest", names | {"identifiers": {"LegalEntity/Acme/Id": label("LegalEntity/Acme/Id", "F")}}
    )
    assert api("LegalEntitiesApi").upsert_legal_entities("Partial", {"0": firm}).values

    schema = [{"name": "city", "lifetime": "Perpetual", "type": "String", "required": False}]
    type = model("CreateCustomEntityTypeRequest", names | {"entityTypeName": "Broker", "fieldSchema": schema})
    api("CustomEntityTypesApi").create_custom_entity_type(type)
    assert api("CustomEntityTypesApi").get_custom_entity_type("~Broker").entity_type_name == "Broker"
    broker = names | {"fields": [{"name": "city", "value": "Oslo"}]}
    broker |= {"identifiers": [{"identifierScope": "Acme", "identifierType": "Id", "identifierValue": "B"}]}
    assert (
        api("CustomEntitiesApi")
        .upsert_custom_entities("~Broker", "Partial", {"0": model("CustomEntityRequest", broker)})
        .values
    )

    dataset = names | {"id": {"scope": "Acme", "code": "D"}, "applicableEntityTypes": ["Portfolio"]}
    dataset |= {"fieldSchema": [{"fieldName": "note", "dataTypeId": text, "category": "Value"}]}
    datasets = api("RelationalDatasetDefinitionApi")
    datasets.create_relational_dataset_definition(model("CreateRelationalDatasetDefinitionRequest", dataset))
    assert datasets.get_relational_dataset_definition("Acme", "D").field_schema[0].field_name == "note"
    series = {"seriesScope": "Acme", "applicableEntity": {"entityType": "Portfolio"}, "seriesIdentifiers": {}}
    point = model(
        "UpsertRelationalDataPointRequest", {"dataSeries": series, "effectiveAt": DAY, "valueFields": {"note": "x"}}
    )
    assert api("RelationalDatasetsApi").batch_upsert_relational_data("Acme", "D", {"0": point}).values


def drive_workflow(api, model):
    task = {"taskDefinitionId": {"scope": "Ops", "code": "Review"}, "correlationIds": ["c"], "fields": []}
    assert api("TasksApi").create_task(model("CreateTaskRequest", task), trigger="Go").state == "Go"
    assert api("TaskDefinitionsApi").get_task_definition("Ops", "Review").field_schema[0].type == "String"
    assert api("TaskDefinitionsApi").list_tasks_for_task_definition("Ops", "Review").values[0].correlation_ids == ["c"]


def drive_files(api, model, tenant):
    folder = api("FoldersApi").create_folder(model("CreateFolder", {"path": "/", "name": "in"}))
    file = api("FilesApi").create_file("a.csv", "/in", 3, b"old")
    api("FilesApi").update_file_contents(file.id, body=b"new", content_length=3)
    assert api("FoldersApi").get_root_folder().values[0].type == "Folder"
    assert api("FoldersApi").get_folder_contents(folder.id).values[0].size == 3
    tenant.drive["/in/a.csv"].scans_left = 0
    assert api("FilesApi").download_file_with_http_info(file.id).raw_data in (b"new", "new")
    api("FilesApi").delete_file(file.id)


def drive_luminesce(api, model):
    queries = api("SqlBackgroundExecutionApi")
    id = queries.start_query("SELECT 1 AS one").execution_id
    assert [queries.get_progress_of(id).status for _ in range(2)] == ["Running", "RanToCompletion"]
    assert queries.fetch_query_result_csv(id, limit=10, page=0).split() == ["one", "1"]
    queries.cancel_query(id)


def test_the_sdk_can_make_every_call_that_the_fake_tenant_serves(environment, tenant):
    account = {"base_url": tenant.url, **ACCOUNT, **oauth(tenant)}
    factory = sdk.SyncApiClientFactory(os.devnull, {f"FBN_{key.upper()}": value for key, value in account.items()})
    tenant.token_life = 0

    def service(name):
        apis, models = (pytest.importorskip(f"finbourne.sdk.services.{name}.{part}") for part in ("api", "models"))
        return lambda api: factory.build(getattr(apis, api)), lambda model, value: getattr(models, model).from_dict(
            value
        )

    define_task(tenant, "Ops", "Review", firm="String")
    for drive in (drive_portfolios, drive_instruments, drive_entities):
        drive(*service("lusid"))
    drive_workflow(*service("workflow"))
    drive_files(*service("drive"), tenant)
    drive_luminesce(*service("luminesce"))
    unused = [pattern.pattern for method, pattern, *_ in ROUTES if not tenant.calls(f"^{method} {pattern.pattern}$")]
    assert unused == []
    assert tenant.grants[:2] == ["password", "refresh_token"]
