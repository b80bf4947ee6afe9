"""Which book a run writes to."""

from airflow_rcf.books.book import Book
from airflow_rcf.connectors.environment import Environment


def open_book(environment: Environment) -> Book:
    if environment.local_folder is None:
        from airflow_rcf.books.lusid.book import LusidBook

        return LusidBook(environment.tenant())
    from airflow_rcf.books.local.book import LocalBook

    return LocalBook(environment.local_folder)
