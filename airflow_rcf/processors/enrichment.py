"""Adds fields from a map or an API."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal
from urllib.parse import quote

import polars as pl

from airflow_rcf.connectors.http import Caller, HttpSettings, shown
from airflow_rcf.connectors.paging import json_of, pick
from airflow_rcf.expressions.errors import null_unless
from airflow_rcf.expressions.maps import positions
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.formats.nested import as_text
from airflow_rcf.records.batch import Records
from airflow_rcf.records.flow import merged_names
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, Text, fold

_KEY = "{key}"
Match = Mapping[str, str | None]


class ReplyField(Settings):
    label = "A field mapping"

    source: str = setting("A dotted path in the reply.", also=("sourceField",))
    target: str = setting("The field to put it in.", also=("targetField",))


@dataclass(frozen=True)
class _Table:
    keys: pl.Series
    is_found: pl.Series
    columns: dict[str, pl.Series]


class Enrichment(RowProcessor, HttpSettings):
    """Adds fields by looking a key up in a map or an API. Where the result is empty, a field keeps its value."""

    enrichment_source: Literal["StaticMap", "Api"] = setting("Where to look.", "StaticMap")
    key_field: FieldName = setting("The field whose value is looked up.", also=("enrichmentKeyField",))
    static_map: dict[str, dict[str, Text]] = setting(
        "Each key and its fields. A key matches exactly, or else trimmed and ignoring case.", {}
    )
    url: str | None = setting(
        "The URL to GET, once for each different key, which takes the place of `{key}`. "
        "A 404, or an empty result, is no match.",
        None,
        also=("apiUrl", "path"),
        tokens="secrets",
    )
    result_path: str | None = setting(
        "The dotted path of the result within the JSON reply.", None, also=("recordPath",)
    )
    field_mappings: list[ReplyField] = setting("What to take from the API's result.", [])
    concurrency: int = setting("How many calls to make at a time.", 4, ge=1, le=64)
    on_no_match: Literal["Ignore", "Default", "Fail"] = setting(
        "Leave the record as it is, give it `defaultValues`, or stop the run.", "Ignore"
    )
    default_values: dict[str, Text] = setting("The fields of a record that matches nothing.", {})

    def check(self, validation: Validation) -> None:
        if self.on_no_match == "Default":
            self.require(validation, "when onNoMatch is Default", "default_values")
        if self.enrichment_source == "StaticMap":
            self.require(validation, "to look keys up in", "static_map")
            return
        self.require(validation, "to call an API", "url", "field_mappings")
        if self.url and (fault := self.url_fault(self.url)):
            validation.error(self.place("url"), fault)
        elif self.url and not re.match(r"(?:\w+://[^/?{]+[/?]|(?!\w+://)).*\{key\}", self.url):
            validation.error(self.place("url"), f'"url" must have {_KEY} in its path or query.')

    @property
    def calls_api(self) -> bool:
        return self.enrichment_source == "Api"

    @property
    def batching(self) -> Batching:
        return Batching.LOOK_AHEAD if self.calls_api else Batching.EACH

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self.fields_read(), may_write=self._added_fields())

    def _added_fields(self) -> list[str]:
        found = [[each.target] for each in self.field_mappings] if self.calls_api else self.static_map.values()
        defaults = self.default_values if self.on_no_match == "Default" else {}
        return merged_names(*dict.fromkeys(map(tuple, found)), list(defaults))

    def apply(self, records: Records, ctx: StepContext) -> Records:
        table = ctx.once(_Table, lambda: self._table(self._ask_api(ctx) if self.calls_api else self.static_map))
        key = records[self.key_field]
        at = positions(key.trimmed if self.calls_api else key.text.fill_null(""), table.keys)
        is_found = table.is_found.gather(at).fill_null(False)
        if self.on_no_match == "Fail":
            records.fail(key.errors)
            missed = records.live & ~is_found
            if missed.any():
                place = records.frame.filter(missed).head(1).select(ctx.input.places()).item()
                text = key.text.filter(missed)[0] or ""
                raise Stop(f'{place}: {ctx.name} has no match for {self.key_field} "{text}", so the run stopped.')
        defaults = {fold(name): text for name, text in self.default_values.items() if self.on_no_match == "Default"}
        for name, texts in table.columns.items():
            found = Value(texts.gather(at), parsed_number=texts.cast(NUMBER, strict=False).gather(at))
            default = records.constant(defaults.get(fold(name)))
            branches = [(is_found & ~found.is_empty, found), (~is_found & ~default.is_empty, default)]
            records[name] = choose(branches, records[name]).failing(key.errors)
        return records

    def _table(self, entries: Mapping[str, Match | None]) -> _Table:
        folded = [{fold(name): text for name, text in (entry or {}).items()} for entry in entries.values()]
        return _Table(
            pl.Series(list(entries), dtype=pl.String),
            pl.Series([entry is not None for entry in entries.values()], dtype=pl.Boolean),
            {
                name: pl.Series([each.get(fold(name)) for each in folded], dtype=pl.String)
                for name in self._added_fields()
            },
        )

    def _ask_api(self, ctx: StepContext) -> dict[str, Match | None]:
        keys: dict[str, None] = {}
        own: set[str] = set()
        for records in ctx.input.batches():
            texts = null_unless(records[self.key_field].trimmed, ~records.is_unreadable)
            keys |= dict.fromkeys(texts.drop_nulls().unique())
            own.update(texts.filter(~records.is_set_aside).drop_nulls().unique())
        with self.calling(self._url_for("")) as caller, ThreadPoolExecutor(self.concurrency) as pool:
            entries = dict(zip(keys, pool.map(partial(self._ask, caller), keys), strict=True))
        found = [entry for key in own if (entry := entries[key]) is not None]
        if own and not found:
            ctx.note(f'{ctx.name} found none of its keys. Check "url" and "resultPath".')
        for each in self.field_mappings:
            if found and all(entry[each.target] is None for entry in found):
                ctx.note(f'No result that {ctx.name} was given has "{each.source}".')
        return entries

    def _url_for(self, key: str) -> str:
        return (self.url or "").replace(_KEY, quote(key, safe=""))

    def _ask(self, caller: Caller, key: str) -> Match | None:
        # In a URL, dots alone would name another resource.
        if key in (".", ".."):
            return None
        reply = caller.call(caller.url(self._url_for(key)), allowed=(404,))
        result: Any = None if reply.status_code == 404 else pick(json_of(reply), self.result_path)
        if isinstance(result, list) and len(result) == 1:
            [result] = result
        if result and not isinstance(result, dict):
            raise Stop(f'{shown(reply.url)} did not give one object for the key "{key}". Check "resultPath".')
        return {each.target: as_text(pick(result, each.source)) for each in self.field_mappings} if result else None
