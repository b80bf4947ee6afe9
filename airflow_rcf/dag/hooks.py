"""Hooks for the connection types that name a book."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from airflow.sdk import BaseHook

from airflow_rcf.settings.errors import RcfError
from airflow_rcf.settings.secrets import redact

if TYPE_CHECKING:
    from airflow_rcf.books.book import Book


class BookHook(BaseHook):
    """Gives the connection's `Book`, for a task of your own."""

    conn_name_attr = "conn_id"
    default_conn_name = "lusid_default"

    def __init__(self, conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.conn_id = conn_id

    def get_conn(self) -> "Book":
        from airflow_rcf.books.opening import open_book
        from airflow_rcf.connectors.environment import Environment

        return open_book(Environment(Path(), self.conn_id))

    def test_connection(self) -> tuple[bool, str]:
        try:
            with closing(self.get_conn()) as book:
                return True, book.probe()
        except (RcfError, OSError) as error:
            return False, redact(str(error))


class LusidHook(BookHook):
    conn_type = "lusid"
    hook_name = "LUSID"


class LocalBookHook(BookHook):
    conn_type = "rcf_local"
    hook_name = "RCF local book"
