"""The mapping file: how a file is parsed, checked and loaded."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import PrivateAttr

from airflow_rcf.definition.documents import member
from airflow_rcf.expressions.maps import ValueMap
from airflow_rcf.expressions.sources import ValueSource, ValueSources
from airflow_rcf.formats.fixed_width import ROW_TYPE
from airflow_rcf.formats.row_specs import RowSpec
from airflow_rcf.formats.table import GlobalCell
from airflow_rcf.processors.shared.conditions import check_maps
from airflow_rcf.record_capture import load_controls as controls
from airflow_rcf.record_capture.checks import Check
from airflow_rcf.record_capture.section import Section, check_unique, names_read
from airflow_rcf.settings.errors import Place, suggest
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, fold


class ColumnSpec(Section):
    """A column that the file must have."""

    label = "A column spec"

    column_header: str = setting("Its name in the file.", published=True)
    column_reference: str = setting("Its name in this mapping.", published=True)


class ExcelSpec(Section):
    """Where the table is in a workbook."""

    sheet_name: str | None = setting("By default, the first sheet that is not hidden.", None, published=True)
    header_row_number: int | None = setting("By default, it is found by its columns.", None, published=True, ge=1)
    global_cells: list[GlobalCell] = setting("Cells whose values every row gets.", [], published=True)


class Mapping(Section):
    """Only the load controls that a spec's `ImportTypes` name are run."""

    label = "A mapping file"

    csv_separator: Literal["Comma", "Pipe", "Tab", "Semicolon", "None"] = setting(
        "With `None`, whichever shows the columns that are read.", "None", published=True
    )
    excel_spec: ExcelSpec | None = setting("For `ExcelReader`.", None, published=True)
    fixed_width_row_specs: list[RowSpec] = setting("For `FixedWidthReader`.", [], published=True)
    decimal_separator: Literal[".", ","] | None = setting("How the file's numbers are written.", None)
    encoding: str | None = setting("By default, UTF-8.", None)
    null_values: list[str] = setting("Spellings that mean empty, such as `N/A`.", [])
    footer_rows: int | None = setting("How many filled rows at the end are not records.", None, ge=0)
    column_specs: list[ColumnSpec] = setting("The columns that are read.", [], published=True)

    value_sources: list[ValueSource] = setting("Values worked out from columns and each other.", [], published=True)
    conditional_value_sources: list[ValueSource] = setting("Joined to `ValueSources`.", [], published=True)
    value_maps: list[ValueMap] = setting("For `ValueMapName`, `InMapKeys` and `InMapValues`.", [], published=True)
    row_identification_source_name: FieldName | None = setting("Labels a row's messages.", None, published=True)
    dq_checks: list[Check] = setting("Tried in order, for all load controls.", [], also=("DQChecks",), published=True)

    instruments_load_control: controls.InstrumentsLoadControl | None = setting(
        "For `Instruments`. It also says how holdings and transactions find theirs.", None, published=True
    )
    portfolios_load_control: controls.PortfoliosLoadControl | None = setting("For `Portfolios`.", None, published=True)
    holdings_load_control: controls.HoldingsLoadControl | None = setting("For `Holdings`.", None, published=True)
    transactions_load_control: controls.TransactionsLoadControl | None = setting(
        "For `Transactions`.", None, published=True
    )
    quotes_load_control: controls.QuotesLoadControl | None = setting("For `Quotes`.", None, published=True)
    legal_entities_load_control: controls.LegalEntitiesLoadControl | None = setting(
        "For `LegalEntities`.", None, published=True
    )
    relational_datasets_load_control: controls.RelationalDatasetsLoadControl | None = setting(
        "For `RelationalDatasets`.", None, published=True
    )

    _raw: Any = PrivateAttr(None)

    @classmethod
    def read(cls, raw: Any, validation: Validation, place: Place) -> Self | None:
        if mapping := cls.load(raw, validation, place):
            mapping._raw = raw
        return mapping

    def written(self, *path: str) -> list[Any]:
        """A list as the file has it, for the parts that a dataflow takes in the same form."""
        found = self._raw
        for key in path:
            found = member(found, key)
        return found if isinstance(found, list) else [found] if found else []

    @property
    def _sources(self) -> list[ValueSource]:
        return [*self.value_sources, *self.conditional_value_sources]

    @property
    def _columns(self) -> list[str]:
        cells = self.excel_spec.global_cells if self.excel_spec else []
        return [
            *(one.column_reference for one in self.column_specs),
            *(cell.reference for cell in cells),
            *(item.reference for row in self.fixed_width_row_specs for item in row.row_item_specs),
            *([ROW_TYPE] if self.fixed_width_row_specs else []),
        ]

    def source(self, name: str) -> ValueSource | None:
        return next((one for one in self._sources if fold(one.name) == fold(name)), None)

    def sums(self, control: controls.LoadControl) -> list[str]:
        """What its aggregator adds up: `SumValueSources`, and each amount that is one of them under another name."""
        listed = control.aggregator.sum_value_sources if control.aggregator else []
        meanings, names = list(map(self._meaning, listed)), set(map(fold, listed))
        synonyms = (
            name for name in control.amount_sources if fold(name) not in names and self._meaning(name) in meanings
        )
        return [*listed, *dict.fromkeys(synonyms)]

    def _meaning(self, name: str) -> object:
        source = self.source(name)
        return {**dict(source), "name": None} if source else fold(name)

    def check(self, validation: Validation) -> None:
        check_unique(validation, self.column_specs, "column_reference")
        check_maps(self.value_maps, self, validation)
        ValueSources(self._sources).check(validation, self._columns)
        self.check_names(self, validation)
        for source in self._sources:
            self._advise(source, validation)
        for control in (value for _, value in self if isinstance(value, controls.LoadControl)):
            self._warn_of_unsummed(control, validation)

    def _warn_of_unsummed(self, control: controls.LoadControl, validation: Validation) -> None:
        if aggregator := control.aggregator:
            named = set(map(fold, [*aggregator.key_value_sources, *self.sums(control)]))
            for source in control.amount_sources:
                if fold(source) not in named:
                    why = "so rows that are combined may fail. Add it to SumValueSources, or to KeyValueSources"
                    validation.warn(aggregator.place("sum_value_sources"), f"{source} is not added up, {why}.")

    def check_names(self, settings: Settings, validation: Validation, others: Sequence[str] = ()) -> None:
        """Every column and value source that `settings` name is defined here, or among the `others`."""
        sources = [source.name for source in self._sources]
        known = {fold(name) for name in (*sources, *self._columns, *others)}
        for place, key, name in names_read(settings):
            if fold(name) not in known:
                noun, names = (
                    ("column reference", self._columns) if key == "column_references" else ("value source", sources)
                )
                validation.error(place, f'There is no {noun} "{name}".{suggest(name, names)}')

    def _advise(self, source: ValueSource, validation: Validation) -> None:
        names = [one.name for one in self._sources]
        for case in source.logical_expressions:
            if re.fullmatch(r"\w+(Value|Column)", case.result) and case.result not in names:
                why = f'No value source is named "{case.result}", so this result is that very text.'
                validation.warn(case.place("result"), why + suggest(case.result, names))
        if re.search(r"\\\\[sdw]", str(source.regex_pattern), re.IGNORECASE):
            why = r"This pattern looks for a backslash. In JSON, write \\d for a digit, with two and not four."
            validation.warn(source.place("regex_pattern"), why)
