"""Processors whose settings hold conditions or formulas, and the value maps that those can name."""

from collections.abc import Iterator

from airflow_rcf.connectors.luminesce import read_view_map
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.maps import Lookup, ValueMap
from airflow_rcf.expressions.sources import ValueSource
from airflow_rcf.expressions.syntax import Node
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.processor import Processor
from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import Place, suggest
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import fold


class Evaluating(Processor):
    value_maps: list[ValueMap] = setting("Maps for value sources, `InMapKeys` and `InMapValues`.", [], published=True)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_maps(self.value_maps, self, validation)

    def evaluator(self, records: Records, ctx: StepContext) -> Evaluator:
        return Evaluator(records, ctx.once(Lookup, lambda: self._lookups(ctx)), records.warn)

    def _lookups(self, ctx: StepContext) -> dict[str, Lookup]:
        used = {fold(name) for _, name in _maps_named(self)}
        return {fold(map.name): _lookup(map, ctx) for map in self.value_maps if fold(map.name) in used}


def check_maps(maps: list[ValueMap], settings: Settings, validation: Validation) -> None:
    """Each map has a name of its own, and each that `settings` name is there."""
    check_distinct(validation, maps, "name", "value map")
    names = {fold(map.name): map.name for map in maps}
    for place, name in _maps_named(settings):
        if fold(name) not in names:
            validation.error(place, f'There is no value map "{name}".{suggest(name, names.values())}')


def _maps_named(settings: Settings) -> Iterator[tuple[Place, str]]:
    for owner in (settings, *(value for value in settings.walk() if isinstance(value, Settings))):
        for key, node in ((key, value) for key, value in owner if isinstance(value, Node)):
            yield from ((owner.place(key), name) for name in node.maps_read())
        if isinstance(owner, ValueSource) and owner.value_map_name:
            yield owner.place("value_map_name"), owner.value_map_name


def _lookup(map: ValueMap, ctx: StepContext) -> Lookup:
    if map.view and map.input_column and map.output_column:
        return Lookup(map.name, read_view_map(ctx.environment, map.view, map.input_column, map.output_column))
    return Lookup(map.name, map.map or {})
