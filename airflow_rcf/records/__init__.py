"""Batches of records, their hidden columns, and flows of them as Parquet files."""
