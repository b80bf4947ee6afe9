"""What a run can reach."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from airflow_rcf.connectors.lusid_access import Access
from airflow_rcf.connectors.lusid_client import Tenant
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.secrets import connection

DEFAULT_CONNECTION = "lusid_default"


@dataclass(frozen=True)
class Environment:
    home: Path
    """The definition's folder, from which relative local paths start."""
    connection_id: str = DEFAULT_CONNECTION
    local: Path | None = None
    """A local book that was named on the command line, in place of the connection."""

    @cached_property
    def local_folder(self) -> Path | None:
        """The local book's folder, or None if the book is LUSID."""
        if self.local:
            return self.local
        found = connection(self.connection_id)
        if found.conn_type == "lusid":
            return None
        if found.conn_type != "rcf_local" or not found.host:
            raise Stop(
                f'The connection "{self.connection_id}" must be of type lusid, or rcf_local with a folder as its host.'
            )
        return Path(found.host).expanduser()

    def tenant(self) -> Tenant:
        """A client for the connection's tenant, which the caller closes."""
        return Tenant(Access.of(self.connection_id))
