"""Scripts for working on the project: the demo, and Airflow on this machine."""
