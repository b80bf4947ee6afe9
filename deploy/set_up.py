"""Prepares the services of docker-compose.yaml. It does no harm to run it again."""

import subprocess
from pathlib import Path

from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.sdk import conf

from airflow_rcf.connectors.environment import Environment

subprocess.run(["airflow", "db", "migrate"], check=True)

s3 = S3Hook(conf.get("rcf", "store_connection_id"))
bucket, _ = s3.parse_s3_url(conf.get("rcf", "store"))
if not s3.check_for_bucket(bucket):
    s3.create_bucket(bucket)

seed = Path(conf.get("core", "dags_folder"), "dataflows/data/seed.json")
if (book := Environment(Path()).local_folder) and seed.exists() and not any(book.iterdir()):
    subprocess.run(["rcf", "book", "import", book, seed], check=True)
