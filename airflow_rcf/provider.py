"""What Airflow is told about this provider."""

from importlib.metadata import version
from typing import Any

from airflow_rcf.provider_connections import CONNECTION_TYPES


def _option(description: str, default: str, type: str = "string") -> dict[str, Any]:
    return {"description": description, "version_added": "0.1.0", "type": type, "example": None, "default": default}


_OPTIONS = {
    "store": _option("Where runs keep their flows and reports: a folder, or s3://bucket/prefix.", "{AIRFLOW_HOME}/rcf"),
    "store_connection_id": _option("The connection, of type aws, to a store on S3.", "aws_default"),
    "keep_flows_days": _option("How long a run's flows are kept. 0 keeps them for good.", "30", "integer"),
    "mail_to": _option("Who is mailed about a dataflow that has no mailTo, with commas between.", ""),
    "mail_connection_id": _option("The connection, of type smtp, by which mail is sent.", "smtp_default"),
}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-rcf",
        "name": "LUSID dataflows",
        "description": "Load custodian and broker files into LUSID.",
        "versions": [version("airflow-rcf")],
        "connection-types": CONNECTION_TYPES,
        "config": {
            "rcf": {
                "description": "Settings of airflow-rcf.",
                "options": _OPTIONS,
            }
        },
    }
