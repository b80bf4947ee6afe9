"""A book of record: a LUSID tenant, or the local book that stands in for one."""

from airflow_rcf.books.reader import BookReader
from airflow_rcf.books.writer import BookWriter


class Book(BookReader, BookWriter):
    def close(self) -> None:
        """Let go of whatever is open."""
