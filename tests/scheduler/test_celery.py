"""The services of docker-compose.yaml as plain processes, with its own settings. The workers share no folder."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import SEED, find_instruments, find_portfolios, load_trades, pipeline, read, trades

from airflow_rcf.reporting.report import read_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.store.s3 import S3Store
from scripts.local_airflow import LocalAirflow, free_port, wait_for

ROOT = Path(__file__).parents[2]
WORKERS = ("east", "west")
LOADER = f"""
import os
import signal

from airflow_rcf import load_dataflows


def die_if_asked(context):
    if context["ti"].task_id in context["dag_run"].conf.get("kill", ()):
        os.kill(os.getpid(), signal.SIGKILL)


load_dataflows("flows", globals(), default_args={{"pre_execute": die_if_asked}})
# Each task reads what the other worker wrote.
for at, task in enumerate(globals()["dag feed"].topological_sort()):
    task.queue = {WORKERS}[at % 2]
"""


def compose_environment(secrets, addresses):
    import yaml

    def local(value):
        value = re.sub(r"\$\{(\w+):\?[^}]*}", lambda match: secrets.get(match[1], match[1] * 8), value)
        return re.sub("|".join(addresses), lambda match: addresses[match[0]], value)

    environment = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["x-airflow"]["environment"]
    return {name: local(value) for name, value in environment.items()}


def machine(folder, definition):
    """The settings of a machine with its own home, DAGs and temporary files."""
    (folder / "dags/flows").mkdir(parents=True)
    (folder / "tmp").mkdir()
    (folder / "dags/loader.py").write_text(LOADER)
    (folder / "dags/flows/feed.json").write_text(json.dumps(definition))
    places = {"AIRFLOW_HOME": folder, "AIRFLOW__CORE__DAGS_FOLDER": folder / "dags", "TMPDIR": folder / "tmp"}
    return {name: str(path) for name, path in places.items()}


def listening_addresses():
    import psutil

    found = set()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "airflow" in " ".join(child.cmdline()):
                found |= {line.laddr.ip for line in child.net_connections() if line.status == psutil.CONN_LISTEN}
    return found


@pytest.fixture
def cluster(tmp_path, postgres, redis, s3, sftp, smtp, tenant):
    if not find_spec("celery"):
        pytest.skip("Celery is not installed; the celery extra has it")
    from cryptography.fernet import Fernet

    postgres.new_database("airflow")
    secrets = {
        "FERNET_KEY": Fernet.generate_key().decode(),
        "LUSID_CONNECTION": tenant.connection(),
        "POSTGRES_PASSWORD": quote(postgres.connection["password"]),
        "REDIS_PASSWORD": redis.connection["password"],
    }
    ports = {"postgres:5432": postgres.port, "redis:6379": redis.port, "s3:7070": s3.port}
    ports |= dict.fromkeys(("api-server:8080", "localhost:8080"), port := free_port())
    env = compose_environment(secrets, {name: f"127.0.0.1:{port}" for name, port in ports.items()}) | {
        "AIRFLOW_CONN_SFTP_DEFAULT": json.dumps(sftp.connection),
        "AIRFLOW_CONN_SMTP_DEFAULT": json.dumps(smtp.connection),
        "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
        "AIRFLOW__CELERY__OPERATION_TIMEOUT": "60",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    (source := tmp_path / "trades.csv").write_text(trades(("T1", 5), ("T2", "five")))
    os.utime(source, (1_700_000_000,) * 2)
    definition = pipeline(
        read(str(source), sourceType="Sftp"), find_portfolios(), find_instruments(), load_trades(), maxErrors=1
    )
    home = tmp_path / "control"
    airflow = LocalAirflow(home, home / "dags", env | machine(home, definition), port)
    with ExitStack() as stack:
        for name in WORKERS:
            options = f"--skip-serve-logs --without-gossip --without-mingle -c 1 -q {name}".split()
            own = machine(tmp_path / name, definition)
            stack.enter_context(airflow.process("celery", "worker", *options, "-H", name, env=own))
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run([sys.executable, ROOT / "deploy/set_up.py"], env=airflow.env | {"PATH": path}, check=True)
        yield stack.enter_context(airflow.running())


def test_a_run_crosses_machines_and_a_killed_one_is_mailed_about(cluster, tmp_path, s3, smtp, tenant):
    from fake_tenant.portfolios import plant

    plant(tenant, SEED)
    store, me = S3Store(cluster.env["AIRFLOW__RCF__STORE"], s3.id), cluster.env["AIRFLOW__RCF__MAIL_TO"]

    run_id = cluster.trigger("feed", run_date="2026-03-02")
    assert cluster.final_state("feed", run_id) == "success"
    counts = read_report(RunFolder.of(store, "feed", run_id)).counts
    assert (counts["loaded"], counts["failed"]) == (1, 1)
    assert list(tenant.portfolios["Fund", "GROWTH"].transactions) == ["T1"]
    assert [len(list((tmp_path / name).glob("logs/*/*/task_id=*"))) for name in WORKERS] == [3, 3]
    wait_for("the workers to remove their copies", lambda: not list(tmp_path.glob("*/tmp/rcf-copies-*")))
    assert [mail["Subject"] for mail in smtp.sent_to(me)] == ["feed for 2026-03-02: Completed, 1 failed"]
    assert any(key.startswith("logs/dag_id=feed/") for key in s3.contents("airflow"))
    assert listening_addresses() == {"127.0.0.1"}

    killed = cluster.trigger("feed", run_date="2026-03-03", kill=["load.Ingest-1", "report"])
    assert cluster.final_state("feed", killed) == "failed"
    (mail,) = wait_for("the mail", lambda: smtp.sent_to(me)[1:])
    assert mail["Subject"] == "feed for 2026-03-03: Errored"
    assert "Ingest-1 did not finish: it was killed" in mail.get_content()
    assert "UpsertTransaction-1 wrote nothing." in mail.get_content()
    assert f"{cluster.url}/dags/feed/runs/{quote(killed)}" in mail.get_content()
