"""Matching, creating and updating instruments."""

from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_snake

from airflow_rcf.books.limits import CURRENCY, LUID, UNIQUE_IDENTIFIER_TYPES
from airflow_rcf.record_capture.load_controls import (
    IdentifierSource,
    InstrumentDefControl,
    InstrumentsLoadControl,
    PropertySpec,
    check_alike,
)
from airflow_rcf.record_capture.task import Config, Load, placed, property_mapping
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.model import Validation

_REFRESH = "Instrument/LUSIDConfig-Bloomberg-DLPerSecurity/RefreshReferenceData"
_MATCHED_BY = "Matched by"
_DEFINITION = {
    "name": "instrument_name_source_name",
    "domesticCurrency": "domestic_currency_source_name",
    "foreignCurrency": "foreign_currency_source_name",
    "simpleInstrumentType": "simple_instrument_type_source_name",
}
_PROPERTY_SOURCES = {
    "source": "value_source_name",
    "effectiveFromSource": "effective_from_name",
    "effectiveUntilSource": "effective_until_name",
}


class InstrumentSteps:
    def __init__(self, load: Load, control: InstrumentsLoadControl) -> None:
        self._load, self._control = load, control
        self._identifiers = sorted(map(self._as_meant, control.identifiers), key=lambda one: not one.is_unique)
        self._definitions = control.instrument_def_controls
        self._selector = control.instrument_type_selector_source_name

    def _as_meant(self, identifier: IdentifierSource) -> IdentifierSource:
        """A source that makes cash of any row is tried as `Currency` is, or an unknown security would become cash."""
        source = self._load.mapping.source(identifier.identifier_value_source_name)
        is_cash = source and source.is_currency_identifier and not source.logical_expressions
        return identifier.model_copy(update={"identifier_type": CURRENCY}) if is_cash else identifier

    @property
    def _hierarchy(self) -> list[Config]:
        return [{"type": one.identifier_type, "source": one.identifier_value_source_name} for one in self._identifiers]

    def resolve(self, name: str, flow: str) -> str:
        return self._verify(name, self._match(name, flow))

    @property
    def _weak_types(self) -> list[str]:
        """The identifier types that could match an instrument which a unique identifier rules out."""
        weak = (one.identifier_type for one in self._identifiers if not one.is_unique)
        return [type for type in weak if type not in UNIQUE_IDENTIFIER_TYPES and self._strong]

    @property
    def _strong(self) -> dict[str, str]:
        """The key of each unique identifier that an instrument can be asked for, and its value source."""
        unique = (one for one in self._identifiers if one.is_unique and one.identifier_type not in (LUID, CURRENCY))
        return {f"Instrument/default/{one.identifier_type}": one.identifier_value_source_name for one in unique}

    def _match(self, name: str, flow: str) -> str:
        config: Config = {"identifierHierarchy": self._hierarchy, "searchScope": self._load.spec.instrument_scopes}
        if self._weak_types:
            config |= {"stampFields": list(self._strong), "resolvedIdentifierTypeField": _MATCHED_BY}
        return self._load.add("InstrumentResolver", f"{name}-match", flow, self._control, **config)

    def _verify(self, name: str, flow: str) -> str:
        """The same ticker with another ISIN is another instrument."""
        if not self._weak_types:
            return flow
        is_weak = f"[{_MATCHED_BY}] in ({', '.join(map(repr, self._weak_types))})"
        rules = [
            {
                "name": "IsUnique",
                "check": "Condition",
                "field": key,
                "when": f"{is_weak} and [{source}] exists and [{key}] exists",
                "condition": f"[{source}] eq [{key}]",
                "message": f"An identifier that is not unique matches an instrument that {source} rules out",
            }
            for key, source in self._strong.items()
        ]
        return self._load.add("DQCheck", f"{name}-verify", flow, self._control, rules=rules)

    @property
    def has_work(self) -> bool:
        """Beside other imports, matching alone would add nothing to what they do themselves."""
        return self._control.create_missing_instruments or self._updates

    @property
    def _updates(self) -> bool:
        return any(self._control.property_lists()) or self._load.spec.import_types == ["Instruments"]

    def upsert(self, flow: str, needed: list[str], cancel_when: str | None, validation: Validation) -> None:
        """A cancel creates nothing. Nor does a row that leaves any of `needed` empty, which fails in a later import."""
        load, control = self._load, self._control
        flow = load.aggregate("Instruments", load.filter("Instruments", flow, control), control)
        matched, properties = self._match("Instruments", flow), list(self._properties(validation))
        if control.create_missing_instruments:
            new = f"{matched}.unresolved"
            is_sound = " and ".join(f"[{name}] exists" for name in needed) or None
            rules = [self._skip_cancels(cancel_when)] if cancel_when else []
            if is_sound or rules:
                new = load.add("Filter", "Instruments-new", new, control, keepWhen=is_sound, rules=rules)
            self._create(new, properties, validation)
        if self._updates:
            by_luid = [{"type": LUID, "source": LUID}]
            config = {"identifierMappings": by_luid, "propertyMappings": properties}
            load.write(
                "UpsertInstrument", "Instruments-update", self._verify("Instruments", matched), control, **config
            )

    def _skip_cancels(self, cancel_when: str) -> Placed:
        """Where a row may be a holding too, it needs any instrument that it names."""
        unnamed = " and ".join(f"not [{one['source']}] exists" for one in self._hierarchy if one["type"] != CURRENCY)
        among = unnamed if "Holdings" in self._load.spec.import_types else None
        return placed(self._control, {"among": among or None, "when": cancel_when})

    def _create(self, flow: str, properties: list[Placed], validation: Validation) -> None:
        load, control = self._load, self._control
        creatable = [one for one in self._definitions if one.created_as]
        is_bare = not (self._definitions or self._selector)
        if is_bare:
            why = "With no InstrumentDefControls, a new instrument is named by its identifier"
            validation.warn(control.place("create_missing_instruments"), f"{why}, and has no type or currency.")
        elif not creatable:
            why = "CreateMissingInstruments needs an InstrumentDefControl for Equity or SimpleInstrument"
            validation.warn(control.place("create_missing_instruments"), f"{why}, so a new instrument fails its row.")
        for one in creatable:
            one.require(validation, "to create an instrument", "instrument_name_source_name")
        config: Config = {
            f"{key}Source": self._chosen(
                f"Instrument {to_snake(key).replace('_', ' ')}", [(one, getattr(one, name)) for one in creatable]
            )
            for key, name in _DEFINITION.items()
        }
        if self._selector:
            config["instrumentTypes"] = [{"condition": self._is(one), "type": one.created_as} for one in creatable]
        elif creatable:
            config["defaultInstrumentType"] = creatable[0].created_as
        if is_bare:
            sources = [one.identifier_value_source_name for one in self._identifiers]
            config["nameSource"] = load.derive(
                "Instrument name", control, valueSources=sources, valueConversion="FirstNonEmpty"
            )
        elif self._selector or not creatable:
            flow = load.add("DQCheck", "Instruments-type", flow, control, rules=[self._can_create(creatable)])
        if refresher := load.spec.bloomberg_refresh_instance_id:
            properties = [*properties, placed(load.spec, {"key": _REFRESH, "value": refresher})]
        securities = [one for one in self._hierarchy if one["type"] != CURRENCY]
        config |= {"identifierMappings": securities or self._hierarchy[:1], "propertyMappings": properties}
        load.write("UpsertInstrument", "Instruments-create", flow, control, **config)

    def _can_create(self, creatable: list[InstrumentDefControl]) -> Placed:
        types = " or ".join(one.instrument_type for one in creatable)
        rule = {
            "name": "InstrumentDefControls",
            "check": "Condition",
            "field": self._selector,
            "condition": " or ".join(map(self._is, creatable)) or "false",
            "message": f"No instrument matches, and {f'only {types}' if types else 'none'} can be created",
        }
        return placed(self._control, rule)

    def _is(self, definition: InstrumentDefControl) -> str:
        return f"[{self._selector}] eq '{definition.instrument_type}'"

    def _chosen(self, name: str, sources: list[tuple[InstrumentDefControl | None, str | None]]) -> str | None:
        """One value source that gives, for each row, that of its type. None stands for every other type."""
        distinct = {source for _, source in sources}
        if len(distinct) < 2:
            return next(iter(distinct), None)
        cases = []
        for one, source in sources:
            # A result must spell a value source exactly, while `source` may be a column, or in another case.
            own = f"{name} of {one.instrument_type if one else 'any type'}"
            result = self._load.derive(own, self._control, valueSources=[source]) if source else ""
            cases.append({"condition": self._is(one) if one else "", "result": result})
        return self._load.derive(name, self._control, logicalExpressions=cases)

    def _properties(self, validation: Validation) -> Iterator[Placed]:
        """A type's own property takes the place of a common one."""
        owners: list[Any] = [*self._definitions, None]
        lists = [*(one.properties for one in self._definitions), self._control.common_properties]
        variants: dict[str, dict[int, PropertySpec]] = {}
        for at, properties in enumerate(lists):
            for property in properties:
                variants.setdefault(property.lusid_property_name, {})[at] = property
        for key, own in variants.items():
            first = next(iter(own.values()))
            if not self._selector:
                yield property_mapping(first)
                continue
            check_alike(list(own.values()), validation, "date_formats")
            sources = {
                setting: self._chosen(
                    f"{key} {setting}",
                    [(owners[at], getattr(own.get(at), name, None)) for at in dict.fromkeys([*own, len(lists) - 1])],
                )
                for setting, name in _PROPERTY_SOURCES.items()
            }
            yield property_mapping(first, **sources)
