"""Load custodian and broker files into LUSID, as Apache Airflow DAGs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_rcf.dag.factory import load_dataflows
    from airflow_rcf.runtime.persisted_flows import read_flow

__all__ = ["load_dataflows", "read_flow"]

# Imported on first use, so that the command line starts without Airflow.
_HOMES = {"load_dataflows": "dag.factory", "read_flow": "runtime.persisted_flows"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
