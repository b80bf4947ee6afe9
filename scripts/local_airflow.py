"""A real Airflow on loopback, as plain processes, driven through its API."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

Found = TypeVar("Found")
AIRFLOW = str(Path(sys.executable).with_name("airflow"))
# `airflow standalone` would serve logs on every interface.
SCHEDULER = ("scheduler", "--skip-serve-logs")
COMPONENTS = (("api-server",), ("dag-processor",), SCHEDULER)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(what: str, look: Callable[[], Found | None], seconds: float = 300) -> Found:
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        with suppress(httpx.HTTPError):
            if found := look():
                return found
        time.sleep(0.3)
    raise TimeoutError(f"Waited {seconds} s for {what}.")


class LocalAirflow:
    def __init__(self, home: Path, dags: Path, env: Mapping[str, str] | None = None, port: int | None = None) -> None:
        self.home, self.password = home, secrets.token_urlsafe(12)
        self.url = f"http://127.0.0.1:{(port := port or free_port())}"
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "PYTHONDONT"))
        }
        self.env = inherited | {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__DAG_FACTORY__ENABLE_TELEMETRY": "false",
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
            "PYTHONWARNINGS": "ignore",
            **(env or {}),
        }
        self._client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self._started: dict[subprocess.Popen[bytes], Path] = {}

    @contextmanager
    def running(self, components: Sequence[Sequence[str]] = COMPONENTS) -> Iterator["LocalAirflow"]:
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({"admin": self.password}))
        subprocess.run([AIRFLOW, "db", "migrate"], env=self.env, check=True, capture_output=True)
        with ExitStack() as stack:
            for arguments in components:
                stack.enter_context(self.process(*arguments))
            login = {"username": "admin", "password": self.password}
            token = wait_for("Airflow to start", lambda: self._request("POST", "/auth/token", login))
            self._client.headers["Authorization"] = f"Bearer {token['access_token']}"
            yield self

    @contextmanager
    def process(self, *arguments: str, env: Mapping[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
        """One of Airflow's components. It logs to a file in the home folder."""
        with (path := self.home / f"{arguments[0]}.log").open("ab") as log:
            command, merged = [AIRFLOW, *arguments], self.env | dict(env or {})
            started = subprocess.Popen(command, env=merged, stdout=log, stderr=log, start_new_session=True)
        self._started[started] = path
        try:
            yield started
        finally:
            del self._started[started]
            started.terminate()
            with suppress(subprocess.TimeoutExpired):
                started.wait(5)
            with suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)
            started.wait()

    def api(self, method: str, path: str, body: object = None) -> Any:
        return self._request(method, f"/api/v2/{path}", body)

    def _request(self, method: str, path: str, body: object) -> Any:
        """Whatever the caller is waiting for will never come once a component has died."""
        for started, log in self._started.items():
            if started.poll() is not None:
                raise RuntimeError(f"Airflow's {log.stem} has exited. {log} ends:\n{log.read_text()[-3000:]}")
        return self._client.request(method, path, json=body).raise_for_status().json()

    def trigger(self, dag_id: str, **conf: object) -> str:
        """Starts a run as soon as the DAG has been parsed, and gives the run's id."""
        wait_for(f"the DAG {dag_id}", lambda: self.api("GET", f"dags/{dag_id}"))
        return self.api("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None, "conf": conf})["dag_run_id"]

    def final_state(self, dag_id: str, run_id: str) -> str:
        def state() -> str | None:
            now = self.api("GET", f"dags/{dag_id}/dagRuns/{quote(run_id)}")["state"]
            return now if now in ("success", "failed") else None

        return wait_for(f"the run {run_id} of {dag_id}", state)
