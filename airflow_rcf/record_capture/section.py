"""What the parts of control and mapping files share."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator
from pydantic.alias_generators import to_pascal

from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.settings.errors import Place
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import ReadsFields
from airflow_rcf.settings.tokens import SAMPLE_TOKENS


class Section(Settings):
    """Messages spell its keys as these files do. Its tokens stay as written, for the compiled dataflow to fill in."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        for name, field in cls.model_fields.items():
            facts: Any = field.json_schema_extra
            field.json_schema_extra = {**facts, "also": [*dict.fromkeys([to_pascal(name), *facts["also"]])]}
            field.json_schema_extra["tokens"] = "none"

    def require(self, validation: Validation, why: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) in (None, [], {}):
                validation.error(self.place(), f'{self.title()} needs "{to_pascal(name)}" {why}.')

    def warn_of_no_effect(self, validation: Validation, why: str, *names: str) -> None:
        for name in names:
            if getattr(self, name):
                validation.warn(self.place(name), f'"{to_pascal(name)}" has no effect here: {why}.')


def _with_sound_tokens(text: str) -> str:
    SAMPLE_TOKENS.fill(text)
    return text


def _within_root(path: str) -> str:
    if ".." in re.split(r"[/\\]", path):
        raise ValueError(f'"{path}" may leave its root. Write it without ".."')
    return path


TextWithTokens = Annotated[str, AfterValidator(_with_sound_tokens)]
RootedPath = Annotated[TextWithTokens, AfterValidator(_within_root)]


def names_read(settings: Settings) -> Iterator[tuple[Place, str, str]]:
    """Each column or value source that is named, at any depth: where, under which setting, and its name."""
    for owner in (settings, *(value for value in settings.walk() if isinstance(value, Settings))):
        for key, value in owner:
            items = value if isinstance(value, list) else value.values() if isinstance(value, dict) else [value]
            for item in items:
                if isinstance(item, ReadsFields):
                    yield from ((owner.place(key), key, name) for name in item.fields_read())


def check_unique(validation: Validation, items: Sequence[Settings], key: str) -> None:
    check_distinct(validation, items, key, to_pascal(key))
