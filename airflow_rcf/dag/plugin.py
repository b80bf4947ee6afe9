"""What Airflow must know of before it reads a serialised DAG. Every Airflow process loads this, so it stays light."""

from airflow.plugins_manager import AirflowPlugin

from airflow_rcf.dag.start_by import StartBy
from airflow_rcf.dag.timetable import TriggerTimetable


class Plugin(AirflowPlugin):
    name = "rcf"
    timetables = [TriggerTimetable]
    deadline_references = [StartBy]
