"""Dataflows as Airflow DAGs."""
