"""The base of every group of settings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr, ValidationError, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import DefinitionError, Diagnostic, Place, suggest
from airflow_rcf.settings.keys import Inline, Key, inlines_of, keys_of
from airflow_rcf.settings.names import ReadsFields, fold_key
from airflow_rcf.settings.tokens import SAMPLE_TOKENS, Tokens, has_date_token

_REPORTED = "reported"
_NOWHERE = Place("settings", 1)
_PLAIN = {type(None), str, int, float, bool}


@dataclass
class Validation:
    """One pass over a definition: what its tokens stand for, and what was found wrong."""

    tokens: Tokens = SAMPLE_TOKENS
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def error(self, place: Place, message: str) -> None:
        self.diagnostics.append(Diagnostic(place, message))

    def warn(self, place: Place, message: str) -> None:
        self.diagnostics.append(Diagnostic(place, message, is_error=False))

    def finish(self) -> None:
        if any(diagnostic.is_error for diagnostic in self.diagnostics):
            raise DefinitionError(self.diagnostics)


class Settings(BaseModel):
    """Settings as users write them: any case, "" for unset, with tokens, and with each fault given its line."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    label: ClassVar[str | None] = None
    """What messages call these settings, if not the class's name."""
    flat_labels: ClassVar[dict[str, tuple[str, str]]] = {}
    """Keys that stand for a key of a nested object, as `outputPath` does for `destination.path`."""

    _places: dict[str, Place] = PrivateAttr(default_factory=dict)
    _written: dict[str, Any] = PrivateAttr(default_factory=dict)

    @classmethod
    def load(cls, raw: Any, validation: Validation, place: Place = _NOWHERE) -> Self | None:
        """The settings, or None with the reasons added to `validation`."""
        if not isinstance(raw, dict):
            validation.error(place, f"{cls.title()} must be a JSON object.")
            return None
        try:
            return cls.model_validate(raw if isinstance(raw, Placed) else Placed(raw, place), context=validation)
        except ValidationError:
            # Pydantic cannot spell a fault that quotes half a surrogate pair, so that one goes unreported.
            if not any(diagnostic.is_error for diagnostic in validation.diagnostics):
                validation.error(place, f"{cls.title()} has a setting that cannot be read.")
            return None

    @classmethod
    def of(cls, raw: Any, tokens: Tokens = SAMPLE_TOKENS, place: Place = _NOWHERE) -> Self:
        """The settings, or a `DefinitionError`."""
        validation = Validation(tokens)
        settings = cls.load(raw, validation, place)
        validation.finish()
        assert settings is not None
        return settings

    @classmethod
    def title(cls) -> str:
        return cls.__dict__.get("label") or cls.__name__

    def place(self, name: str = "") -> Place:
        """Where the setting `name` was written, or else this object."""
        return self._places.get(name) or self._places.get("", _NOWHERE)

    def as_written(self, name: str) -> Any:
        """The JSON of the setting `name` before its tokens were filled in, or None if it takes none or is unset."""
        for written, value in self._written.items():
            key = keys_of(type(self)).get(fold_key(written))
            if key and key.name == name and key.tokens != "none" and not key.is_nested and value:
                return value
        return None

    def is_dated(self, *names: str) -> bool:
        """Whether a date token is filled in any of these settings."""
        return any(has_date_token(self.as_written(name)) for name in names)

    def check(self, validation: Validation) -> None:
        """Report what is wrong with these settings taken together."""

    def require(self, validation: Validation, why: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) in (None, [], {}):
                validation.error(self.place(), f'{self.title()} needs "{to_camel(name)}" {why}.')

    def walk(self) -> list[Any]:
        """Every value that is set, at any depth, but for plain text, numbers and flags."""
        return _within(map(vars(self).get, type(self).model_fields))

    def fields_read(self) -> list[str]:
        return [name for value in self.walk() if isinstance(value, ReadsFields) for name in value.fields_read()]

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, raw: Any, handler: Any, info: ValidationInfo) -> Any:
        if not isinstance(raw, dict) or not isinstance(validation := info.context, Validation):
            return handler(raw)
        raw = cls._nest(raw if isinstance(raw, Placed) else Placed(raw, _NOWHERE))
        values, places = cls._sort_keys(raw, validation)
        try:
            settings = handler(values)
        except ValidationError as error:
            for fault in error.errors():
                name = str(fault["loc"][0]) if fault["loc"] else ""
                if fault["type"] != _REPORTED and name not in inlines_of(cls):
                    validation.error(places.get(name, raw.place), cls._explain(name, fault))
            raise PydanticCustomError(_REPORTED, "reported") from None
        settings._places, settings._written = places, raw
        settings.check(validation)
        return settings

    @classmethod
    def _nest(cls, raw: Placed) -> Placed:
        labels = {fold_key(label): path for label, path in cls.flat_labels.items()}
        flat = [key for key in raw if fold_key(key) in labels] if labels else []
        if not flat:
            return raw
        nested = Placed(raw, raw.place, raw.places)
        for key in flat:
            outer, inner = labels[fold_key(key)]
            outer = next((other for other in nested if fold_key(other) == outer), outer)
            value = nested.pop(key)
            so_far = nested.get(outer) or {}
            if value and isinstance(so_far, dict):
                nested[outer] = Placed({**so_far, inner: value}, raw.place_of(key))
        return nested

    @classmethod
    def _sort_keys(cls, raw: Placed, validation: Validation) -> tuple[dict[str, Any], dict[str, Place]]:
        """Each value under its setting's own name, and where it was written."""
        keys, inlines = keys_of(cls), inlines_of(cls)
        values: dict[str, Any] = {}
        places = {"": raw.place}
        taken = set(keys)
        for name, inline in inlines.items():
            values[name], places[name] = cls._read_inline(inline, raw, validation)
            taken |= inline.selectors | (set(keys_of(type(values[name]))) if values[name] else set())
        for written, value in raw.items():
            place, key = raw.place_of(written), keys.get(fold_key(written))
            if value is None or (value == "" and not (key and key.keeps_empty)):
                continue
            if key is None:
                if fold_key(written) not in taken and value not in ([], {}):
                    cls._refuse_unknown(written, place, validation)
            elif key.name in values:
                validation.error(place, f'{cls.title()} is given "{to_camel(key.name)}" twice, here as "{written}".')
            else:
                values[key.name], places[key.name] = _tidy(key, value, place, validation), place
        return values, places

    @classmethod
    def _read_inline(cls, inline: Inline, raw: Placed, validation: Validation) -> tuple[Any, Place]:
        written = next((key for key in raw if fold_key(key) in inline.selectors and raw[key]), "")
        choice, place = str(raw.get(written) or inline.default or ""), raw.place_of(written)
        if not choice:
            validation.error(place, f'{cls.title()} needs "{inline.selector}".')
        elif (chosen := inline.registry.find(choice)) is None:
            validation.error(place, inline.registry.refusal(choice))
        else:
            own = {key: value for key, value in raw.items() if fold_key(key) in keys_of(chosen)}
            return chosen.load(Placed(own, raw.place, raw.places), validation), place
        return None, place

    @classmethod
    def _refuse_unknown(cls, written: str, place: Place, validation: Validation) -> None:
        """A key of a format or connector other than the chosen one is known, and does not apply."""
        inlines = inlines_of(cls).values()
        models = [cls, *(model for inline in inlines for model in inline.registry.all())]
        known = {folded: key.spelling for model in models for folded, key in keys_of(model).items()}
        if fold_key(written) not in known:
            hint = suggest(written, [*known.values(), *(inline.selector for inline in inlines)])
            validation.error(place, f'{cls.title()} has no setting "{written}".{hint}')

    @classmethod
    def _explain(cls, name: str, fault: ErrorDetails) -> str:
        key = next((key for key in keys_of(cls).values() if key.name == name), None)
        subject = key.spelling if key else name
        if fault["type"] == "missing":
            return f'{cls.title()} needs "{subject}".'
        if fault["type"] == "literal_error" and key:
            return f'"{subject}" cannot be "{fault["input"]}". Use one of: {", ".join(key.choices.values())}.'
        if fault["type"] == "model_type":
            return f'"{subject}" must hold JSON objects.'
        return f'"{subject}": {fault["msg"].removeprefix("Value error, ").rstrip(".")}.'


def _within(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        if type(value) is list:
            found += _within(value)
        elif type(value) not in _PLAIN:
            found += [value, *value.walk()] if isinstance(value, Settings) else [value]
    return found


def _tidy(key: Key, value: Any, place: Place, validation: Validation) -> Any:
    if key.is_list and not isinstance(value, list):
        value = [value]
    if key.is_nested or key.tokens == "none":
        return _with_place(value, place) if key.is_nested else key.convert(value)
    try:
        value = validation.tokens.fill_all(
            value, reveal=key.tokens == "secrets", warn=lambda why: validation.warn(place, why)
        )
    except ValueError as error:
        validation.error(place, f'"{key.spelling}": {error}')
    return key.convert(value)


def _with_place(value: Any, place: Place) -> Any:
    """Objects built in code take the place of the key that holds them."""
    if isinstance(value, list):
        return [_with_place(item, place) for item in value]
    return Placed(value, place) if isinstance(value, dict) and not isinstance(value, Placed) else value
