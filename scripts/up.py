"""Airflow's UI on this machine, with the example DAGs and a local book. What it keeps is in .up/."""

import signal
import time
from argparse import ArgumentParser
from contextlib import suppress
from socket import create_server

from scripts.demo import ROOT, example_airflow
from scripts.local_airflow import COMPONENTS, SCHEDULER

TRIGGERER = ("triggerer", "--skip-serve-logs")


def main() -> None:
    parser = ArgumentParser(prog="python -m scripts.up", description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    port = parser.parse_args().port
    try:
        create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        parser.error(f"port {port} cannot be used, so give another with --port: {error}")
    # The components have sessions of their own, and would outlive this process.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    airflow = example_airflow(folder := ROOT / ".up", port)
    print(f"Starting Airflow. Its logs are in {airflow.home}.", flush=True)
    others = [component for component in (*COMPONENTS, TRIGGERER) if component != SCHEDULER]
    with suppress(KeyboardInterrupt), airflow.running(others):
        print(f"\nOpen {airflow.url} and log in as admin, with the password {airflow.password}")
        print(f"See what a run has loaded with: rcf book export {folder / 'book'} holdings")
        print("Ctrl-C stops it.", flush=True)
        # On SQLite, a backfill that is refused for a lock deletes runs under the scheduler, which then exits.
        while True:
            with airflow.process(*SCHEDULER) as scheduler:
                scheduler.wait()
            print("The scheduler exited, and is being started again.", flush=True)
            time.sleep(1)


if __name__ == "__main__":
    main()
