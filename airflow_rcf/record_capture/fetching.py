"""Getting a spec's file, and parsing it.

A fetched file is loaded as it came from its source, and Drive gets a copy. Nothing is read back from that copy, so
one that an earlier run left there can never be loaded in its place.
"""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import cached_property

from airflow_rcf.record_capture.control import FileControlSpec
from airflow_rcf.record_capture.instance import CaptureDetails
from airflow_rcf.record_capture.mapping import Mapping
from airflow_rcf.record_capture.task import Config, Task, placed
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import slug
from airflow_rcf.settings.tokens import SAMPLE_TOKENS


class Fetch:
    def __init__(self, spec: FileControlSpec, details: CaptureDetails, validation: Validation) -> None:
        self._spec, self._details, self._validation = spec, details, validation
        self._folder = posixpath.normpath(_joined(details.drive_root_folder, spec.drive_subfolder))

    @property
    def _is_remote(self) -> bool:
        return self._spec.is_from_api or bool(self._spec.sftp_server)

    @property
    def makes_copy(self) -> bool:
        return self._copy is not None

    def read(self, task: Task, mapping: Mapping) -> str:
        type, source = self._source()
        config = {"sourceType": type, **source, "copyTo": self._copy, **self._parser(mapping)}
        return task.add("Ingest", f"{slug(task.name)[:100]}-file", [], self._spec, config)

    def copy(self, task: Task) -> None:
        type, source = self._source()
        if self._spec.is_from_api:
            task.add("Ingest", "Fetch", [], self._spec, {"sourceType": type, **source, "copyTo": self._copy})
        else:
            config = {"source": placed(self._spec, {"type": type, **source}), "destination": self._copy}
            task.add("Transfer", "Fetch", [], self._spec, config)

    def _source(self) -> tuple[str, Config]:
        spec = self._spec
        if spec.is_from_api:
            return "Api", self._report()
        choice = {"fileAvailabilityMarker": spec.file_availability_marker, "onMultipleFiles": spec.on_multiple_files}
        if not spec.sftp_server:
            return "Drive", {"path": _joined(self._folder, spec.file_name_mask or ""), **choice}
        servers = self._details.sftp_connections
        if spec.sftp_server > len(servers):
            why = f'The instance\'s "sftpConnections" lists {len(servers) or "none"}'
            self._validation.error(spec.place("sftp_server"), f"There is no SftpServer {spec.sftp_server}. {why}.")
        path = posixpath.join(spec.sftp_source_folder or "", (spec.file_name_mask or "").lstrip("/"))
        return "Sftp", {
            "connectionId": "".join(servers[spec.sftp_server - 1 : spec.sftp_server]),
            "path": path,
            **choice,
        }

    def _report(self) -> Config:
        spec, connection = self._spec, self._details.api_connection
        if not connection:
            self._validation.error(spec.place("api_retrieval_type"), 'The instance needs "apiConnection" for this API.')
        path, query = spec.report_path or "", spec.report_filter.lstrip("?&")
        return {"connectionId": connection or "none", "path": f"{path}{'?&'['?' in path]}{query}" if query else path}

    @cached_property
    def _copy(self) -> Config | None:
        spec, name = self._spec, self._spec.rename_as
        if spec.is_from_api:
            name = name or re.sub(r"[*?]", "", spec.file_name_mask or f"{spec.file_reference}.csv")
        elif name and (why := self._against_renaming(name)):
            spec.warn_of_no_effect(self._validation, why, "rename_as")
            name = None
        return {"type": "Drive", "path": _joined(self._folder, name or "")} if name or self._is_remote else None

    def _against_renaming(self, name: str) -> str | None:
        spec = self._spec
        if spec.on_multiple_files in ("LatestPerPortfolio", "All"):
            return f"with {spec.on_multiple_files}, several files are read and each keeps its name"
        copy, mask = (SAMPLE_TOKENS.fill(text).lower() for text in (name, spec.file_name_mask or ""))
        if not self._is_remote and fnmatchcase(copy, mask.replace("[", "[[]")):
            return "the file is in Drive already, and FileNameMask would match its copy too"
        return None

    def _parser(self, mapping: Mapping) -> Config:
        implied = "FixedWidth" if mapping.fixed_width_row_specs else "Excel" if mapping.excel_spec else "Csv"
        parser = (self._spec.data_reader_type or implied).removesuffix("Reader")
        config: Config = {
            "parserType": parser,
            "encoding": mapping.encoding,
            "decimalSeparator": mapping.decimal_separator,
            "nullValues": mapping.null_values,
            "footerRows": mapping.footer_rows,
        }
        if parser == "FixedWidth":
            mapping.require(self._validation, "for FixedWidthReader", "fixed_width_row_specs")
            return config | {"fixedWidthRowSpecs": mapping.written("FixedWidthRowSpecs")}
        if parser == "Excel" and (excel := mapping.excel_spec):
            config |= {"sheetName": excel.sheet_name, "headerRow": excel.header_row_number}
            return config | {"globalCells": mapping.written("ExcelSpec", "GlobalCells")}
        return config | {"delimiter": mapping.csv_separator if mapping.csv_separator != "None" else None}


def _joined(*parts: str) -> str:
    return re.sub("/+", "/", "/".join(["", *parts]))
