"""Writes the passwords and keys that docker-compose.yaml needs. Those that are there already are kept."""

import base64
import json
import os
import secrets
import subprocess
from pathlib import Path

HERE = Path(__file__).absolute().parent
RANDOM = (
    "ADMIN_PASSWORD",
    "API_SECRET_KEY",
    "JWT_SECRET",
    "POSTGRES_PASSWORD",
    "REDIS_PASSWORD",
    "S3_SECRET_KEY",
    "SFTP_PASSWORD",
)


def host_key() -> str:
    if not (path := HERE / "sftp_host_key").exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


def main() -> None:
    if not (path := HERE.parent / ".env").exists():
        os.umask(0o077)
        values = {name: secrets.token_hex(32) for name in RANDOM} | {
            "FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
            "SFTP_HOST_KEY": host_key(),
            "LUSID_CONNECTION": json.dumps({"conn_type": "rcf_local", "host": "/opt/book"}),
        }
        path.write_text("".join(f"{name}='{value}'\n" for name, value in values.items()))
    print(f"The secrets are in {path}. Log in to Airflow as admin, with its ADMIN_PASSWORD.")


if __name__ == "__main__":
    main()
