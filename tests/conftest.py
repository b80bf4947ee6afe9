import atexit
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings

os.environ |= {
    "AIRFLOW_HOME": tempfile.mkdtemp(prefix="rcf-airflow-"),
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__DAG_FACTORY__ENABLE_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

pytest_plugins = [f"fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/[a-z]*.py"))]


@pytest.fixture(autouse=True, scope="session")
def _airflow_logging():
    """Airflow logs to the stdout that it finds on import. One that a test has captured is closed after that test."""
    import_module("airflow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share their servers, so they stay in one process."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where every server is meant to be installed, a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("RCF_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, and RCF_NO_SKIPS is set: {report.longrepr}"
    return report


def pytest_sessionfinish():
    """After `dag.test()`, Airflow's exit hook prints a long and harmless traceback."""
    if airflow_settings := sys.modules.get("airflow.settings"):
        atexit.unregister(airflow_settings.dispose_orm)
