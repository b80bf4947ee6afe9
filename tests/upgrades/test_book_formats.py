"""What each new format of the local book does to an old one."""

import gzip
import json

import duckdb
import pytest
from upgrades.make import HERE

from airflow_rcf.books.local import database
from airflow_rcf.books.local.export import export_table
from airflow_rcf.books.local.seed import Seed


@pytest.fixture
def format_1(tmp_path):
    (tmp_path / database.FILE_NAME).write_bytes(gzip.decompress((HERE / "book-1.duckdb.gz").read_bytes()))
    return tmp_path


def test_an_upgraded_book_has_the_tables_of_a_new_one(format_1):
    def columns(folder):
        with database.session(folder) as book:
            sql = "SELECT table_name, column_name, data_type FROM information_schema.columns ORDER BY ALL"
            return book.run(sql).rows(), book.run("SELECT version FROM book_format").item()

    Seed().import_into(format_1 / "new")
    assert columns(format_1) == columns(format_1 / "new")


@pytest.mark.parametrize(
    ("written", "held"),
    [
        ([(1, "GBP", 1), (2, "USD", 2)], [("USD", 2)]),
        ([(1, "GBP", 1), (1, "EUR", 2), (2, "EUR", 3)], [("EUR", 3)]),
        ([(1, "GBP", 1), (2, "EUR", 2), (3, "USD", 3)], [("USD", 3)]),
        ([(1, "GBP", 1), (2, None, 2)], [(None, 2)]),
        ([(1, None, 1), (2, "GBP", 2)], [("GBP", 2)]),
        ([(1, "GBP", 1), (2, "EUR", 0)], []),
        ([(1, "GBP", 1), (1, "USD", 2), (1, None, 3)], [("GBP", 1), ("USD", 2), (None, 3)]),
    ],
)
@pytest.mark.parametrize("currency", ["USD", None])
def test_a_holding_that_an_adjust_in_another_currency_replaced_stays_replaced(format_1, currency, written, held):
    scope, code = (json.loads((HERE / "book-1.json").read_text())["portfolios"][0][key] for key in ("scope", "code"))
    with duckdb.connect(format_1 / database.FILE_NAME) as book:
        book.execute("INSERT INTO instruments (luid, currency) VALUES ('LUID_OLD', ?)", [currency])
        book.executemany(
            """INSERT INTO lots (scope, code, luid, sub_holding_keys, properties, effective_at, currency, units)
            VALUES (?, ?, 'LUID_OLD', '{}', '{}', make_date(2030, 1, ?), ?, ?)""",
            [(scope, code, *lot) for lot in written],
        )
    assert export_table(format_1, "holdings").filter(luid="LUID_OLD")["currency", "units"].rows() == held
