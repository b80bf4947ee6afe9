"""Runs the example DAGs under a real scheduler, into a local book, and prints what became of their records."""

import json
import shutil
from pathlib import Path

from airflow_rcf.cli import main as rcf
from airflow_rcf.cli.reporting import print_report
from airflow_rcf.reporting.report import Report, read_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.load import find_definitions, load_dataflow
from airflow_rcf.store.local import LocalStore
from scripts.local_airflow import LocalAirflow

ROOT = Path(__file__).absolute().parent.parent
EXAMPLES = ROOT / "dags/dataflows"


def prepare_book(book: Path) -> None:
    """The portfolios and instruments that the examples expect, and the files that they read from Drive."""
    rcf(["book", "import", str(book), str(EXAMPLES / "data/seed.json")])
    shutil.copytree(EXAMPLES / "data", book / "drive", dirs_exist_ok=True)


def example_airflow(folder: Path, port: int | None = None) -> LocalAirflow:
    prepare_book(folder / "book")
    connection = json.dumps({"conn_type": "rcf_local", "host": str(folder / "book")})
    env = {"AIRFLOW_CONN_LUSID_DEFAULT": connection, "AIRFLOW__RCF__STORE": str(folder / "book")}
    return LocalAirflow(folder / "airflow", ROOT / "dags", env, port)


def run_examples(airflow: LocalAirflow) -> list[tuple[str, Report]]:
    """Each example's state in Airflow, and its report."""
    store, results = LocalStore(Path(airflow.env["AIRFLOW__RCF__STORE"])), []
    for dag_id in (load_dataflow(path).id for path in find_definitions(EXAMPLES)):
        state = airflow.final_state(dag_id, run_id := airflow.trigger(dag_id))
        if (report := read_report(RunFolder.of(store, dag_id, run_id))) is None:
            raise SystemExit(f"{dag_id} left no report. Its logs are in {airflow.home}.")
        results.append((state, report))
    return results


def main() -> int:
    shutil.rmtree(folder := ROOT / ".demo", ignore_errors=True)
    airflow = example_airflow(folder)
    print("Starting Airflow, and running the example DAGs. This takes about a minute.", flush=True)
    with airflow.running():
        results = run_examples(airflow)
    for _, report in results:
        print()
        print_report(report, LocalStore(folder / "book"))
    for table in ("holdings", "transactions"):
        print(f"\n$ rcf book export .demo/book {table}")
        rcf(["book", "export", str(folder / "book"), table])
    return int(any(state != "success" for state, _ in results))


if __name__ == "__main__":
    raise SystemExit(main())
