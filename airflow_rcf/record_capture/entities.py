"""Writing quotes, legal entities and relational datasets."""

from collections.abc import Callable
from typing import Any

from airflow_rcf.record_capture.load_controls import (
    IdentifierSource,
    LegalEntitiesLoadControl,
    QuotesLoadControl,
    RelationalDatasetsLoadControl,
)
from airflow_rcf.record_capture.task import Config, Load, policy_of, property_mapping
from airflow_rcf.rules.policies import QuotePolicy


def _quotes(load: Load, flow: str, control: QuotesLoadControl) -> None:
    load.write(
        "UpsertQuote",
        "Quotes",
        flow,
        control,
        scopeSource=control.scope_source_name,
        providerSource=control.provider_source_name,
        instrumentIdTypeSource=control.instrument_id_type_source_name,
        instrumentIdSource=control.instrument_id_source_name,
        quoteTypeSource=control.quote_type_source_name,
        fieldSource=control.field_source_name,
        effectiveAtSource=control.effective_date_source_name,
        valueSource=control.price_value_source_name,
        currencySource=control.currency_source_name,
        **policy_of(control, QuotePolicy),
    )


def _legal_entities(load: Load, flow: str, control: LegalEntitiesLoadControl) -> None:
    main, *others = map(_keyed, control.identifiers)
    load.write(
        "UpsertLegalEntities",
        "LegalEntities",
        flow,
        control,
        identifierScope=main["scope"],
        identifierType=main["type"],
        identifierValueSource=main["source"],
        additionalIdentifiers=others,
        anyIdentifier=bool(others) or None,
        displayNameSource=control.display_name_source_name,
        descriptionSource=control.description_source_name,
        propertyMappings=list(map(property_mapping, control.properties)),
    )


def _keyed(identifier: IdentifierSource) -> Config:
    _, scope, type = identifier.identifier_type.split("/")
    return {"scope": scope, "type": type, "source": identifier.identifier_value_source_name}


def _datasets(load: Load, flow: str, control: RelationalDatasetsLoadControl) -> None:
    fields = control.value_fields_map | control.meta_data_fields_map
    load.write(
        "UpsertRelationalDatasets",
        "RelationalDatasets",
        flow,
        control,
        scope=control.relational_dataset_definition_scope,
        code=control.relational_dataset_definition_code,
        dataSeriesScopeSource=control.series_scope_source_name,
        entityTypeSource=control.entity_type_source_name,
        identifierScopeSource=control.entity_identifier_scope_source_name,
        **_first_identifier(load, control.identifiers),
        effectiveAtSource=control.effective_at_source_name,
        columnDefinitions=[{"name": name} for name in fields],
        columnMappings=[{"source": source, "target": name} for name, source in fields.items()],
    )


def _first_identifier(load: Load, identifiers: list[IdentifierSource]) -> Config:
    if not identifiers:
        return {}
    first, sources = identifiers[0], [one.identifier_value_source_name for one in identifiers]
    if not identifiers[1:]:
        return {"identifierType": first.identifier_type, "identifierValueSource": sources[0]}
    types = [
        {"condition": f"[{one.identifier_value_source_name}] exists", "result": one.identifier_type}
        for one in identifiers
    ]
    value = load.derive("Entity identifier", first, valueSources=sources, valueConversion="FirstNonEmpty")
    type = load.derive("Entity identifier type", first, logicalExpressions=types)
    return {"identifierValueSource": value, "identifierTypeSource": type}


WRITERS: dict[str, Callable[[Load, str, Any], None]] = {
    "Quotes": _quotes,
    "LegalEntities": _legal_entities,
    "RelationalDatasets": _datasets,
}
