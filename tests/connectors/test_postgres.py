from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from airflow_rcf.connectors.postgres import Postgres
from airflow_rcf.settings.errors import DefinitionError, Stop, Transient

IDS = [{"paramName": "ids", "sourceField": "Id"}]


@pytest.fixture
def ask(postgres, fetch):
    return lambda query, **more: fetch("Postgres", query=query, **{"connectionId": postgres.id} | more)


def test_values_come_exactly(ask):
    got = ask(
        """SELECT 12345678901234567890.123456789012345678 AS n, '037833100' AS cusip, true AS b, NULL AS nothing,
        '' AS empty, date '2025-03-10' AS d, timestamp '2025-03-10 09:30' AS t, '100%' AS "a.*"; -- done"""
    )
    assert list(got.rows[0].values()) == [
        *("12345678901234567890.123456789012345678", "037833100", "true", None, None),
        *("2025-03-10", "2025-03-10T09:30:00", "100%"),
    ]


def test_an_instant_keeps_its_offset(postgres, ask):
    with postgres.variant("tokyo", extra={"options": "-c TimeZone=Asia/Tokyo -c DateStyle=German"}):
        got = ask("SELECT timestamptz '2025-03-10 23:30Z' AS t", connectionId="tokyo")
    assert got.rows == [{"t": "2025-03-11T08:30:00+09:00"}]


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.none() | st.text("\"'\\,()\n\r ;a$%é\ufeff", min_size=1), min_size=1))
def test_any_text_is_bound_and_comes_back_the_same(ask, texts):
    got = ask("SELECT unnest(@texts::text[]) AS t", staticParameters={"texts": texts})
    assert [row["t"] for row in got.rows] == texts


def test_the_dates_are_bound_and_strings_and_comments_are_left_alone(ask):
    got = ask("SELECT @runDate AS a, @FILEDATE + 1 AS b, '@runDate COBDATE:yyyy' AS c, $$@x$$ AS d /* @y' */ -- @z")
    assert got.rows == [{"a": "2025-03-10", "b": "2025-03-12", "c": "@runDate COBDATE:yyyy", "d": "@x"}]


@pytest.mark.parametrize("test", ["= ANY(@ids)", "in (@ids)"])
@pytest.mark.parametrize("options", [{}, {"batchSize": 2}, {"batchSize": 1, "distinct": False}])
def test_batches_do_not_change_the_rows(ask, test, options):
    query = f"SELECT n FROM generate_series(1, 9) n WHERE n {test}"
    got = ask(query, input_records={"Id": ["1", "2", None, "3", "1"]}, dynamicParameters=[IDS[0] | options])
    assert [row["n"] for row in got.rows] == ["1", "2", "3"]


def test_empty_input_skips_or_stops(ask):
    run = partial(ask, "SELECT 1 WHERE 1 = ANY(@ids)", input_records={"Id": [None]}, dynamicParameters=IDS)
    assert 'no record has a value in "Id"' in run().notes[0]
    with pytest.raises(Stop, match="was not run"):
        run(onEmptyInput="Error")


def test_no_rows_still_give_the_columns(ask):
    got = ask("SELECT 1 AS a, 2 AS b WHERE false")
    assert (got.columns, got.rows) == (["a", "b"], [])


def test_max_rows_is_an_error_and_not_a_cut(ask):
    assert len(ask("SELECT generate_series(1, 3)", maxRows=3).rows) == 3
    with pytest.raises(Stop, match="more than 3 rows"):
        ask("SELECT generate_series(1, 1000000000)", maxRows=3)


def test_a_slow_query_times_out(ask):
    with pytest.raises(Transient, match='"slow" took over 1 s'):
        ask("SELECT pg_sleep(60)", queryTimeout=1, queryName="slow")


def test_a_query_cannot_write(postgres, ask):
    postgres.execute("CREATE SEQUENCE counter")
    with pytest.raises(Stop, match="read-only"):
        ask("SELECT nextval('counter')")


@pytest.mark.parametrize(("query", "says"), [("SELECT * FROM absent", "does not exist"), ("SELECT 1 a, 2 a", "AS")])
def test_a_bad_query_stops(ask, query, says):
    with pytest.raises(Stop, match=says):
        ask(query)


def test_a_misspelt_parameter_is_not_taken_for_an_absolute_value():
    with pytest.raises(DefinitionError, match=r'@runDat, which is not a parameter. Did you mean "runDate"'):
        Postgres.of({"query": "SELECT 1 WHERE d = @runDat"})


def test_connection_strings(postgres, fetch):
    address = f"Host=127.0.0.1; Port={postgres.port};Database=template1;SSL Mode=Disable;Pooling=true"
    for given_as in (
        {"connectionString": address, "credentialsKey": postgres.id},
        {"connectionString": f"Password=SECRET:{postgres.id};User Id=postgres;{address};"},
        {"connectionString": f"{address};Username=postgres;Password='{postgres.connection['password']}'"},
    ):
        assert fetch("Postgres", query="SELECT current_database() AS d", **given_as).rows == [{"d": "template1"}]
    with pytest.raises(DefinitionError, match="unknown key"):
        Postgres.of({"query": "SELECT 1", "connectionString": "Hots=x"})


def test_a_wrong_password_names_the_connection(postgres, ask):
    with postgres.variant("ref", password="wrong-word"), pytest.raises(Stop, match=r'"ref".*password'):
        ask("SELECT 1", connectionId="ref")
