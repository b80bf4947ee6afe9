import pytest

from airflow_rcf.settings.errors import Stop


@pytest.fixture
def ask(snowflake, fetch):
    return lambda query, **more: fetch("Snowflake", query=query, connectionId=snowflake.id, **more)


def test_values_come_exactly(ask):
    got = ask(
        """SELECT '12345678901234567890.123456789012345678'::number(38, 18) n, '0.10'::number(9, 2) p, 7 i, '007' s,
        true b, @runDate d, '9999-12-31 09:30:00'::timestamp_ntz t, NULL::text e, 'it\\'s @runDate' q"""
    )
    assert list(got.rows[0].values()) == [
        *("12345678901234567890.123456789012345678", "0.10", "7", "007"),
        *("true", "2025-03-10", "9999-12-31T09:30:00", None, "it's @runDate"),
    ]


@pytest.mark.parametrize(("test", "found"), [("= ANY(@ids)", ["a", "it's"]), ("NOT IN (@ids)", ["b"])])
def test_a_list_is_bound(ask, test, found):
    got = ask(
        f"SELECT column1 id FROM (VALUES ('a'), ('b'), ('it''s')) WHERE column1 {test} ORDER BY 1",
        input_records={"Id": ["a", "it's", "') OR ('1' = '1"]},
        dynamicParameters=[{"paramName": "ids", "sourceField": "Id"}],
    )
    assert [row["ID"] for row in got.rows] == found


@pytest.mark.parametrize(("test", "count"), [("IN", 0), ("NOT IN", 1)])
def test_nothing_is_in_an_empty_list(ask, test, count):
    assert len(ask(f"SELECT 1 a WHERE 'x' {test} (@ids)", staticParameters={"ids": []}).rows) == count


def test_no_rows_still_give_the_columns(ask):
    assert ask("SELECT 1 a WHERE false").columns == ["A"]


def test_a_connection_string_with_credentials_apart(snowflake, fetch):
    with snowflake.variant("login", extra={"account": None, "database": None}):
        got = fetch(
            "Snowflake",
            query="SELECT current_database() d",
            connectionString=f"account=fake;host=127.0.0.1;port={snowflake.port};scheme=http;db=OTHER",
            credentialsKey="login",
        )
    assert got.rows == [{"D": "OTHER"}]


def test_a_bad_query_stops(ask):
    with pytest.raises(Stop, match=r'refused \(Snowflake connection "test_snowflake"\).*ABSENT'):
        ask("SELECT * FROM absent")
