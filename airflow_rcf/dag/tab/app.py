"""Serves a run's report from the store, to those whom Airflow lets read that DAG's runs and task logs."""

from typing import Annotated
from urllib.parse import urlencode

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse

from airflow_rcf.reporting.failed_records import failed_csv
from airflow_rcf.reporting.page import notice_page, report_page
from airflow_rcf.reporting.report import read_report
from airflow_rcf.reporting.unfinished import journal_writes
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.settings.errors import RcfError
from airflow_rcf.settings.names import slug
from airflow_rcf.store.configured import configured_store

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_NO_REPORT = (
    "This run has no report. It gets one when its task `report` has run. If it has, the run has been cleaned up, "
    "or the API server does not share the workers' store ([rcf] store)."
)
_NEEDED = (DagAccessEntity.RUN, DagAccessEntity.TASK_LOGS)

app = FastAPI(openapi_url=None, dependencies=[Depends(requires_access_dag("GET", entity)) for entity in _NEEDED])


def _folder(dag_id: str, run_id: str) -> RunFolder:
    # The ids "a.b" and "a_b" would share a folder, and permission for one is not permission for the other.
    if slug(dag_id) != dag_id:
        raise HTTPException(404, "This is not the DAG of a dataflow.")
    return RunFolder.of(configured_store(), dag_id, run_id)


Folder = Annotated[RunFolder, Depends(_folder)]


@app.get("/{dag_id}/report")
def show_report(folder: Folder, run_id: str, search: Annotated[str, Query(max_length=500)] = "") -> Response:
    report = read_report(folder)
    if report is None:
        writes = journal_writes(folder, folder.read_start()) if folder.start.read() else []
        return HTMLResponse(notice_page(" ".join([_NO_REPORT, *writes])), 404, _HEADERS)
    download = f"failed.csv?{urlencode({'run_id': run_id})}"
    return HTMLResponse(report_page(report, folder.store, search, download, run_id), headers=_HEADERS)


@app.get("/{dag_id}/failed.csv")
def download_failed(folder: Folder) -> Response:
    headers = _HEADERS | {"Content-Disposition": "attachment"}
    return Response(failed_csv(folder), media_type="text/csv", headers=headers)


@app.exception_handler(RcfError)
def explain(request: Request, error: RcfError) -> Response:
    return HTMLResponse(notice_page(str(error)), 404, _HEADERS)
