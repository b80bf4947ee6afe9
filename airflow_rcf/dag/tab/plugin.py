"""Adds the tab. Every Airflow component loads this, so the app is made only when a request first needs it."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin


class _LateApp:
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from airflow_rcf.dag.tab.app import app

        await app(scope, receive, send)


class TabPlugin(AirflowPlugin):
    name = "rcf_tab"
    fastapi_apps = [{"name": "Dataflow", "app": _LateApp(), "url_prefix": "/rcf"}]
    external_views = [
        {
            "name": "Dataflow",
            # Without a leading slash it follows Airflow's base URL.
            "href": "rcf/{DAG_ID}/report?run_id={RUN_ID}",
            "destination": "dag_run",
            "url_route": "dataflow",
            "applies_to": {"dag.tags.name": ["rcf"]},
        }
    ]
