"""The same fetches with Airflow's own hook and operator."""

import sys
from pathlib import Path


def get_df(connection: str, query: str) -> None:
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    frame = PostgresHook(connection).get_df(query)
    print(len(frame), int(frame["id"].sum()))


def sftp_files(connection: str, source: str, to: str) -> None:
    from airflow.providers.sftp.operators.sftp import SFTPOperator

    names = sorted(file.name for file in Path(source).iterdir())
    Path(to).mkdir()
    SFTPOperator(
        task_id="get",
        ssh_conn_id=connection,
        operation="get",
        remote_filepath=[f"{source}/{name}" for name in names],
        local_filepath=[f"{to}/{name}" for name in names],
    ).execute({})


def sftp_folder(connection: str, source: str, to: str) -> None:
    from airflow.providers.sftp.operators.sftp import SFTPOperator

    operator = SFTPOperator(
        task_id="get", ssh_conn_id=connection, operation="get", remote_filepath=source, local_filepath=to
    )
    operator.execute({})


if __name__ == "__main__":
    {"get_df": get_df, "sftp_files": sftp_files, "sftp_folder": sftp_folder}[sys.argv[1]](*sys.argv[2:])
