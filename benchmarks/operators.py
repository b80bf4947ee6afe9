"""Runs a definition's processor operators one after another, without Airflow's scheduling: DEFINITION

Prints the seconds that they and the report took. Importing Airflow is left out, as its workers have done that already.
"""

import sys
import time
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from airflow_rcf.dag.building import build_dags
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run
from airflow_rcf.store.configured import configured_store

dataflow = load_dataflow(path := Path(sys.argv[1]))
dag, *_ = build_dags(dataflow, path.parent, {})
began = time.perf_counter()
run = start_run(dataflow, configured_store(), "bench", dataflow.dates(datetime(2026, 4, 1, tzinfo=UTC)), Options())
for step in dataflow.steps:
    dag.task_dict[step.key].execute({"run_id": "bench", "outlet_events": defaultdict(SimpleNamespace)})
report = write_report(run)
print(f"\n{time.perf_counter() - began}")
sys.exit(report.status != "Completed")
