"""Luminesce's background queries. Its SQL is based on SQLite's, so `tenant.database` runs them."""

import csv
import io
import re
import sqlite3
from uuid import uuid4

from fake_tenant.checks import Problem, matching
from fake_tenant.server import route

BASE = "/honeycomb/api/SqlBackground"


@route("PUT", BASE, "BackgroundQueryResponse", 202, "luminesce")
def start(request):
    matching("text/plain", request.headers["Content-Type"])
    sql = re.sub(r"#([\d-]+)#", r"'\1'", request.body.decode())
    # A query of the table `slow` never ends.
    execution = {"looks_left": 10**6 if "slow" in sql else 1}
    try:
        cursor = request.tenant.database.execute(sql)
        execution |= {"names": [column[0] for column in cursor.description], "rows": cursor.fetchall()}
    except sqlite3.Error as error:
        execution["error"] = str(error)
    request.tenant.executions[id := str(uuid4())] = execution
    return {"executionId": id}


@route("GET", BASE + "/{}", "BackgroundQueryProgressResponse", service="luminesce")
def progress(request, id):
    execution = request.tenant.executions[id]
    if execution["looks_left"]:
        execution["looks_left"] -= 1
        return {"status": "Running", "hasData": False, "rowCount": -1}
    if "error" in execution:
        return {"status": "Faulted", "progress": execution["error"]}
    columns = [{"name": name} for name in execution["names"]]
    return {"status": "RanToCompletion", "rowCount": len(execution["rows"]), "columnsAvailable": columns}


@route("GET", BASE + "/{}/csv")
def fetch(request, id):
    execution, limit, page = request.tenant.executions[id], int(request.one("limit")), int(request.one("page"))
    if execution["looks_left"]:
        raise Problem("The result is not ready.", 404)
    csv.writer(text := io.StringIO()).writerows([execution["names"], *execution["rows"][page * limit :][:limit]])
    return text.getvalue().encode()


@route("DELETE", BASE + "/{}")
def cancel(request, id):
    del request.tenant.executions[id]
    return {}
