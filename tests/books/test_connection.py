"""The `lusid` and `rcf_local` connections: signing in, retries, and the Test button."""

import json
from contextlib import closing

import pytest
from fake_tenant import Fault
from fake_tenant.signing_in import oauth

from airflow_rcf.books.opening import open_book
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.secrets import redact

VARIABLE = "AIRFLOW_CONN_LUSID_DEFAULT"


def press_test(text):
    from airflow.sdk import Connection

    return Connection.from_json(text, conn_id="unsaved").test_connection()


def test_the_test_button_signs_in(tenant):
    assert press_test(tenant.connection()) == (True, f"Signed in to {tenant.url}.")
    assert press_test(tenant.connection(**oauth(tenant)).replace(f'{tenant.url}"', f'{tenant.url}/api/"'))[0]


def test_the_test_button_opens_a_local_book(local, tmp_path):
    connection = {"conn_type": "rcf_local", "host": str(tmp_path)}
    assert press_test(json.dumps(connection)) == (True, f"The local book in {tmp_path} has 4 portfolios.")
    assert not press_test(json.dumps(connection | {"host": str(tmp_path / "book.duckdb")}))[0]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"password": "stale-token"}, "does not accept the token"),
        ({"password": "two\nlines"}, "is not an access token"),
        ({"password": None}, "password: Field required"),
        ({"host": "http://"}, "host: write it as https://"),
        ({"host": "ftp://127.0.0.1"}, "must begin with https://"),
        ({"extra": {"timeout": "soon"}}, "timeout: Input should be a valid number"),
        ({"extra": {"client_id": "rcf"}}, "needs a login, token_url"),
    ],
)
def test_a_bad_connection_says_what_is_wrong(tenant, change, complaint):
    works, message = press_test(json.dumps(json.loads(tenant.connection()) | change))
    assert not works
    assert complaint in message


def test_a_wrong_password_is_tried_once(tenant):
    works, message = press_test(tenant.connection(**oauth(tenant) | {"client_secret": "wrong-secret"}))
    assert (works, len(tenant.requests)) == (False, 1)
    assert "could not sign in" in message


def test_a_token_is_refreshed_and_then_asked_for_again(environment, tenant, monkeypatch):
    monkeypatch.setenv(VARIABLE, tenant.connection(**oauth(tenant)))
    tenant.faults.append(Fault("POST /oauth", 429))
    with closing(open_book(environment)) as book:
        for lapsed in ([], [], [tenant.tokens], [tenant.tokens, tenant.refresh_tokens]):
            for tokens in lapsed:
                tokens.clear()
            assert len(book.portfolios("Acme")) == 3
    assert tenant.grants == ["password", "refresh_token", "password"]
    assert redact("access-token-3 refresh-token-3 client-secret") == "*** *** ***"


def test_a_token_is_renewed_before_it_expires(environment, tenant, monkeypatch):
    monkeypatch.setenv(VARIABLE, tenant.connection(**oauth(tenant)))
    tenant.token_life = 0
    with closing(open_book(environment)) as book:
        book.portfolios("Acme")
    assert tenant.grants == ["password", "refresh_token"]


def test_retry_after_is_obeyed(lusid, tenant, monkeypatch):
    tenant.faults += [Fault("GET", 429, retry_after=7), Fault("GET", 429), Fault("GET", 503, retry_after=3)]
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": (waits := []).append}))
    assert len(lusid.portfolios("Acme")) == 3
    assert [round(wait) for wait in waits] == [7, 0, 3]


def test_a_call_that_hangs_times_out(environment, tenant, monkeypatch):
    monkeypatch.setenv(VARIABLE, tenant.connection(timeout=0.2, attempts=2))
    tenant.faults.append(Fault("GET", 200, times=2, delay=5))
    with closing(open_book(environment)) as book, pytest.raises(Transient, match="ReadTimeout"):
        book.portfolios("Acme")


def test_a_refusal_is_not_retried(lusid, tenant):
    tenant.faults.append(Fault("GET", 403))
    with pytest.raises(Stop, match=r"refused GET /api/api/portfolios/Acme \(403\): An injected fault"):
        lusid.portfolios("Acme")
