"""The details of a record capture instance."""

import re
from typing import Any

from airflow_rcf.definition.entries import RunSettings
from airflow_rcf.record_capture.section import RootedPath
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold_key

DATAFLOW, RECORD_CAPTURE = "integration-dataflow", "record-capture-framework"
"""The two values of `integrationType`."""


class CaptureDetails(RunSettings):
    """Where the control file is, and the systems that it refers to."""

    label = "A record capture instance"

    control_filename: RootedPath = setting(
        "The control file, by its path from this one. Mapping files are beside it.", tokens="none"
    )
    drive_root_folder: RootedPath = setting("The Drive folder that `DriveSubfolder` is in.", "/", tokens="none")
    additional_parameters: str | list[str] | dict[str, Any] = setting("`row_limit:20` limits the rows read.", "")
    sftp_connections: list[str] = setting("The `sftp` connections that `SftpServer` counts from 1.", [])
    api_connection: str | None = setting("An `http` connection with the API's base URL, username and password.", None)

    @property
    def _parameters(self) -> list[tuple[str, str]]:
        given = self.additional_parameters
        if isinstance(given, dict):
            return [(name, str(value)) for name, value in given.items()]
        items = re.split(r"[,;\n]", given) if isinstance(given, str) else given
        parts = (re.split(r"[:=]|$", item, maxsplit=1) for item in items if item.strip())
        return [(name.strip(), value.strip()) for name, value in parts]

    def check(self, validation: Validation) -> None:
        super().check(validation)
        place = self.place("additional_parameters")
        for name, value in self._parameters:
            if fold_key(name) != "rowlimit":
                validation.error(place, f'There is no additional parameter "{name}". The only one is row_limit.')
            elif not re.fullmatch("[1-9][0-9]{0,17}", value):
                validation.error(place, f'row_limit cannot be "{value}". Write it like row_limit:20.')

    @property
    def rows_wanted(self) -> int | None:
        return next((int(value) for _, value in self._parameters), self.row_limit)
