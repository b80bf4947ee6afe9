"""Which book a run writes to."""

from airflow_rcf.books.book import Book
from airflow_rcf.connectors.environment import Site


def open_book(site: Site) -> Book:
    if site.local_folder is None:
        from airflow_rcf.books.lusid.book import LusidBook

        return LusidBook(site.tenant())
    from airflow_rcf.books.local.book import LocalBook

    return LocalBook(site.local_folder)
