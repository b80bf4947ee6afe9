"""The control file: where each file comes from, and what it is loaded as."""

from typing import Any, Literal

from airflow_rcf.books.limits import Code
from airflow_rcf.definition.documents import member
from airflow_rcf.record_capture.section import RootedPath, Section, TextWithTokens, check_unique
from airflow_rcf.settings.errors import Place
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName

ImportType = Literal[
    "Instruments", "Portfolios", "Holdings", "Transactions", "Quotes", "LegalEntities", "RelationalDatasets"
]
Reader = Literal["CsvReader", "ExcelReader", "FixedWidthReader"]


class FileControlSpec(Section):
    """One file of a feed."""

    label = "A file spec"

    file_reference: str = setting("A unique name. It names the spec's task group.", published=True)
    file_category: str | None = setting("A label, such as `primary`. It has no effect.", None, published=True)

    sftp_server: int | None = setting("Which of the instance's `sftpConnections`, from 1.", None, published=True, ge=0)
    sftp_source_folder: RootedPath | None = setting("The folder on that server.", None, published=True)
    drive_subfolder: RootedPath = setting(
        "Where a fetched file is put, under the root folder. With no SFTP or API source, it is read from here.",
        "",
        published=True,
    )
    file_name_mask: RootedPath | None = setting("The file's name or pattern.", None, published=True)
    file_availability_marker: RootedPath | None = setting(
        "A file or pattern beside the data that says it is ready.", None, published=True
    )
    rename_as: RootedPath | None = setting("The name of the copy in Drive.", None, published=True)
    on_multiple_files: Literal["Latest", "LatestPerPortfolio", "All"] | None = setting(
        "What to do when several files match, as on Ingest.", None
    )

    api_retrieval_type: Literal["None", "Enfusion"] = setting(
        "`Enfusion` gets the report from the instance's `apiConnection`.", "None", published=True
    )
    report_path: TextWithTokens | None = setting("Added to the API's base URL.", None, published=True)
    report_filter: TextWithTokens = setting("Added to the URL's query.", "", published=True)

    data_reader_type: Reader | None = setting("By default, the one that the mapping describes.", None, published=True)
    mapping_file: RootedPath | None = setting("Its path from the control file.", None, published=True)
    import_types: list[ImportType] = setting("With none, the file is only fetched.", [], published=True)
    max_ingestion_failures: int | None = setting(
        "How many of its records may fail. Unset, the good ones load and the run ends Errored.",
        None,
        published=True,
        ge=0,
    )

    workflow_task_scope: Code | None = setting("The task definition for DQ failures.", None, published=True)
    workflow_task_code: Code | None = setting("That definition's code.", None, published=True)
    workflow_task_fields: dict[str, FieldName] = setting(
        "Each task field and its value source, or `_DQErrors`. By default `Message`, `RowId` and `FileReference`, "
        "where the definition has them.",
        {},
    )

    portfolio_scope: Code | None = setting("Only portfolios in this scope are ours.", None, published=True)
    ignore_portfolio_codes: list[str] = setting(
        "Fund codes or patterns that are known not to be ours. They join the instance's, and hold for every spec.", []
    )
    instrument_scopes: list[Code] = setting("Searched in order. New instruments go in the first.", [], published=True)
    cut_label: Code | None = setting("The time that a date alone stands for.", None, published=True)
    bloomberg_refresh_instance_id: str | None = setting(
        "Given to each new instrument as its `RefreshReferenceData` property.", None, published=True
    )

    @property
    def is_from_api(self) -> bool:
        return self.api_retrieval_type != "None"

    def check(self, validation: Validation) -> None:
        if self.import_types:
            self.require(validation, "for its ImportTypes", "mapping_file")
        if self.workflow_task_scope or self.workflow_task_code:
            self.require(validation, "to raise tasks", "workflow_task_scope", "workflow_task_code")
        if self.is_from_api:
            self._check_api(validation)
        else:
            self.require(validation, "to find its file", "file_name_mask")
            self.warn_of_no_effect(validation, "ApiRetrievalType is None", "report_path", "report_filter")
        if self.sftp_source_folder and not (self.sftp_server or self.is_from_api):
            self.require(validation, "for its SftpSourceFolder", "sftp_server")

    def _check_api(self, validation: Validation) -> None:
        self.require(validation, f"for {self.api_retrieval_type}", "report_path")
        self.warn_of_no_effect(
            validation, "the file comes from the API", "sftp_server", "sftp_source_folder", "file_availability_marker"
        )
        if (self.report_path or "").lower().startswith(("http://", "https://")):
            validation.error(
                self.place("report_path"), '"ReportPath" is only a path. The connection gives the base URL.'
            )


class ControlFile(Section):
    """A list of specs, or one spec alone, is a control file too."""

    label = "A control file"

    file_specs: list[Any] = setting("Its files, loaded in this order.", published=True, min_length=1)


def read_specs(raw: Any, validation: Validation, place: Place) -> list[FileControlSpec]:
    """Those that could be read."""
    if member(raw, "fileSpecs") is not None:
        control = ControlFile.load(raw, validation, place)
        raw = control.file_specs if control else []
    elif raw == []:
        validation.error(place, "The control file has no file spec.")
    loaded = (FileControlSpec.load(one, validation, place) for one in (raw if isinstance(raw, list) else [raw]))
    specs = [spec for spec in loaded if spec]
    check_unique(validation, specs, "file_reference")
    return specs
