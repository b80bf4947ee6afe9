from airflow_rcf import load_dataflows

load_dataflows("dataflows", globals())  # an Airflow DAG for each definition
