"""The load controls of a mapping file. Each `…SourceName` names a value source."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal

from airflow_rcf.books.limits import Code, IdentifierType, PropertyKey
from airflow_rcf.books.model import Mode
from airflow_rcf.expressions.dates import DateFormat
from airflow_rcf.record_capture.checks import Check, WrittenCondition
from airflow_rcf.record_capture.section import Section, check_unique
from airflow_rcf.rules.policies import HoldingPolicy, QuotePolicy, TransactionPolicy
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName


class PropertySpec(Section):
    """A property to write. An empty value leaves it unset."""

    label = "A property"

    lusid_property_name: PropertyKey = setting("`Domain/scope/code`.", published=True)
    lusid_property_data_type: Literal["string", "number", "date"] = setting(
        "How the value is read and stored.", "string", published=True
    )
    value_source_name: FieldName = setting("Its value.", published=True)
    is_perpetual: bool | None = setting("By default, true unless it has effective dates.", None, published=True)
    effective_from_name: FieldName | None = setting("Its start. By default, the run date.", None, published=True)
    effective_until_name: FieldName | None = setting("Its end.", None, published=True)
    date_formats: list[DateFormat] = setting("How its dates are written, tried in order.", [], published=True)


class Aggregator(Section):
    """Combines rows. Their other values come from the first, but an amount must be a sum or a key."""

    label = "An aggregator"

    key_value_sources: list[FieldName] = setting("Rows that agree on these are one.", published=True, min_length=1)
    sum_value_sources: list[FieldName] = setting("These are added up.", [], published=True)


class IdentifierSource(Section):
    """One way to name an entity. An empty value is left out."""

    label = "An identifier"

    identifier_type: str = setting("Such as `Isin`, or `LegalEntity/default/LEI`.", published=True)
    identifier_value_source_name: FieldName = setting("Its value.", published=True)
    is_unique: bool = setting(
        "It is tried before those that are not, and none may contradict it.", False, published=True
    )


class InstrumentIdentifier(IdentifierSource):
    """One way to name an instrument. An empty value is left out."""

    label = "An identifier"

    identifier_type: IdentifierType = setting("Such as `Isin`.", published=True)


class LoadControl(Section):
    domain: ClassVar[str | None] = None
    """Of its properties."""
    amounts: ClassVar[tuple[str, ...]] = ()
    """The settings whose values an aggregator is expected to add up."""

    filter: list[Check] = setting("Checks for this load control alone.", [], published=True)
    aggregator: Aggregator | None = setting("Combines the rows that pass the filter.", None, published=True)
    date_formats: list[DateFormat] = setting("How its dates are written, tried in order.", [])

    @property
    def amount_sources(self) -> list[str]:
        return [source for amount in self.amounts if (source := getattr(self, amount))]

    def property_lists(self) -> Iterator[list[PropertySpec]]:
        yield getattr(self, "properties", [])

    def check(self, validation: Validation) -> None:
        for properties in self.property_lists():
            self._check_properties(validation, properties, f"{self.domain}/")

    @staticmethod
    def _check_properties(validation: Validation, properties: list[PropertySpec], start: str) -> None:
        check_unique(validation, properties, "lusid_property_name")
        for one in properties:
            if not one.lusid_property_name.startswith(start):
                validation.error(one.place("lusid_property_name"), f'Here a LusidPropertyName begins "{start}".')


class InstrumentDefControl(Section):
    """How to create instruments of one type."""

    label = "An InstrumentDefControl"

    instrument_type: Code = setting("Only `Equity` and `SimpleInstrument` can be created.", published=True)
    instrument_name_source_name: FieldName | None = setting("Its name.", None, published=True)
    domestic_currency_source_name: FieldName | None = setting("Its currency.", None, published=True)
    foreign_currency_source_name: FieldName | None = setting("Its other currency.", None, published=True)
    simple_instrument_type_source_name: FieldName | None = setting(
        "What kind of `SimpleInstrument` it is.", None, published=True
    )
    properties: list[PropertySpec] = setting("For this type alone.", [], published=True)

    @property
    def created_as(self) -> str | None:
        """Its type as LUSID spells it, if it can be created."""
        return {"equity": "Equity", "simpleinstrument": "SimpleInstrument"}.get(self.instrument_type.lower())


class InstrumentsLoadControl(LoadControl):
    """How instruments are matched, and, if `Instruments` are imported, created and updated."""

    domain = "Instrument"

    identifiers: list[InstrumentIdentifier] = setting("Tried in order.", published=True, min_length=1)
    create_missing_instruments: bool = setting("Create those that match nothing.", False, published=True)
    instrument_type_selector_source_name: FieldName | None = setting(
        "Picks one of the `InstrumentDefControls` by its type.", None, published=True
    )
    instrument_def_controls: list[InstrumentDefControl] = setting("One for each type.", [], published=True)
    common_properties: list[PropertySpec] = setting("For every type.", [], published=True)
    underlying_instrument_handling_source_name: str | None = setting(
        "Has no effect: its meaning is not published.", None, published=True
    )
    bloomberg_data_refresh_source_name: str | None = setting(
        "Has no effect: its meaning is not published.", None, published=True
    )

    def property_lists(self) -> Iterator[list[PropertySpec]]:
        yield self.common_properties
        yield from (one.properties for one in self.instrument_def_controls)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_unique(validation, self.identifiers, "identifier_type")
        check_unique(validation, self.instrument_def_controls, "instrument_type")
        unpublished = ("underlying_instrument_handling_source_name", "bloomberg_data_refresh_source_name")
        self.warn_of_no_effect(validation, "its meaning is not published", *unpublished)
        if self.instrument_def_controls[1:]:
            self.require(
                validation, "to choose among its InstrumentDefControls", "instrument_type_selector_source_name"
            )


class FundLoadControl(LoadControl):
    switch: ClassVar[str | None] = None
    """The `Portfolio/rcf-config` property that must be true, as well as `IsIncluded`."""

    fund_code_source_name: FieldName = setting("The code that portfolios have as `LinkedFundCode`.", published=True)
    properties: list[PropertySpec] = setting("Properties to write.", [], published=True)


class PortfoliosLoadControl(FundLoadControl):
    """Writes properties to portfolios that exist."""

    domain = "Portfolio"


class HoldingsLoadControl(HoldingPolicy, FundLoadControl):
    """Each row is a tax lot."""

    domain = "Holding"
    switch = "LoadPositions"
    amounts = ("quantity_source_name", "cost_source_name")

    mode: Mode = setting("`Set` zeroes every holding that is not listed. `Adjust` does not.", "Set")
    effective_date_source_name: FieldName | None = setting("By default, the run date.", None, published=True)
    quantity_source_name: FieldName = setting("Its units.", published=True)
    currency_source_name: FieldName | None = setting("The currency of its cost.", None, published=True)
    cost_source_name: FieldName | None = setting("Its total cost.", None, published=True)
    taxlot_price_source_name: FieldName | None = setting("Its purchase price.", None, published=True)
    sub_holding_keys: list[PropertySpec] = setting("Transaction properties that split a holding.", [], published=True)
    expect_all_portfolios: bool = setting("A linked portfolio that no row mentions is an error.", False)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        self._check_properties(validation, self.sub_holding_keys, "Transaction/")


class TransactionsLoadControl(TransactionPolicy, FundLoadControl):
    """Each row is a transaction."""

    domain = "Transaction"
    switch = "LoadTransactions"
    amounts = ("units_source_name", "total_consideration_amount_source_name")

    transaction_id_source_name: FieldName = setting("Its id, unique in the portfolio.", published=True)
    transaction_type_source_name: FieldName = setting("Its type, such as `Buy`.", published=True)
    transaction_date_source_name: FieldName = setting("Its trade date.", published=True)
    settlement_date_source_name: FieldName | None = setting("By default, the trade date.", None, published=True)
    units_source_name: FieldName = setting("Its quantity.", published=True)
    total_consideration_currency_source_name: FieldName = setting("The settlement currency.", published=True)
    total_consideration_amount_source_name: FieldName | None = setting("What settles.", None, published=True)
    transaction_price_source_name: FieldName | None = setting("Its price.", None, published=True)
    cancel_when: WrittenCondition = setting("A row that meets this cancels its id.", None)


class QuotesLoadControl(QuotePolicy, LoadControl):
    """Each row is a quote."""

    scope_source_name: FieldName = setting("The quotes' scope.", published=True)
    effective_date_source_name: FieldName | None = setting("By default, the run date.", None, published=True)
    provider_source_name: FieldName | None = setting("By default, `Client`.", None, published=True)
    instrument_id_type_source_name: FieldName = setting("Such as `Isin`.", published=True)
    instrument_id_source_name: FieldName = setting("The identifier of that type.", published=True)
    quote_type_source_name: FieldName | None = setting("By default, `Price`.", None, published=True)
    field_source_name: FieldName | None = setting("By default, `mid`.", None, published=True)
    price_value_source_name: FieldName = setting("The price or rate.", published=True)
    currency_source_name: FieldName | None = setting("The price's currency.", None, published=True)


class LegalEntitiesLoadControl(LoadControl):
    """Rows that share an identifier are one legal entity."""

    domain = "LegalEntity"

    display_name_source_name: FieldName = setting("Its name.", published=True)
    description_source_name: FieldName | None = setting("Its description.", None, published=True)
    identifiers: list[IdentifierSource] = setting("A row needs one of them.", published=True, min_length=1)
    properties: list[PropertySpec] = setting("Properties to write.", [], published=True)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_unique(validation, self.identifiers, "identifier_type")
        for one in self.identifiers:
            if not re.fullmatch(r"LegalEntity/[\w-]+/[\w-]+", one.identifier_type):
                validation.error(one.place("identifier_type"), 'Write this IdentifierType as "LegalEntity/scope/code".')


class RelationalDatasetsLoadControl(LoadControl):
    """Each row is a data point. A dataset that the book lacks is created, with text fields."""

    relational_dataset_definition_scope: Code = setting("The dataset's scope.", published=True)
    relational_dataset_definition_code: Code = setting("The dataset's code.", published=True)
    series_scope_source_name: FieldName | None = setting("By default, the dataset's scope.", None, published=True)
    entity_type_source_name: FieldName = setting("What a point is about, such as `Instrument`.", published=True)
    entity_identifier_scope_source_name: FieldName | None = setting(
        "The scope of that entity's identifier.", None, published=True
    )
    identifiers: list[IdentifierSource] = setting("The first that is filled names the entity.", [], published=True)
    effective_at_source_name: FieldName | None = setting("By default, the run date.", None, published=True)
    value_fields_map: dict[str, FieldName] = setting("Each value field and its source.", published=True, min_length=1)
    meta_data_fields_map: dict[str, FieldName] = setting("Each metadata field and its source.", {}, published=True)


def check_alike(properties: list[PropertySpec], validation: Validation, *also: str) -> None:
    """For one key that is mapped in several places, and written as one."""

    def kind(one: PropertySpec) -> list[object]:
        is_dated = bool(one.effective_from_name or one.effective_until_name)
        is_perpetual = not is_dated if one.is_perpetual is None else one.is_perpetual
        dated = [bool(one.effective_from_name), *(getattr(one, name) for name in also)]
        return [one.lusid_property_data_type, is_perpetual, *dated]

    for one in properties:
        if kind(one) != kind(properties[0]):
            why = f"has another type or other date settings at {properties[0].place()}. Make them agree"
            validation.error(one.place(), f"{one.lusid_property_name} {why}.")
