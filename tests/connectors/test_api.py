import json
from base64 import b64encode

import pytest
from fixtures.http_api import web_server

from airflow_rcf.settings.errors import Stop, Transient

ITEMS = list(range(5))


@pytest.fixture
def get(http_api, fetch):
    def get(path="/v1", **more):
        with http_api.variant("vendor", login=more.pop("login", None), password="api-secret"):
            return fetch("Api", path, **{"connectionId": "vendor", "retrySeconds": 0} | more)

    return get


def items(got):
    return [item for page in got.files.values() for item in json.loads(page)["data"]]


@pytest.mark.parametrize(
    ("settings", "header", "value"),
    [
        ({}, "Authorization", "Bearer api-secret"),
        ({"login": "ops"}, "Authorization", "Basic " + b64encode(b"ops:api-secret").decode()),
        ({"auth": {"type": "bearer", "token": "SECRET:vendor"}}, "Authorization", "Bearer api-secret"),
        ({"auth": {"type": "apiKey", "headerName": "X-Key"}}, "X-Key", "api-secret"),
        ({"auth": {"type": "none"}}, "Authorization", None),
    ],
)
def test_credentials_go_to_their_own_host_and_no_other(http_api, get, settings, header, value):
    with web_server("elsewhere") as other:
        other.answer = lambda request: {"data": [request.path]}
        http_api.answer = lambda request: {
            "/v1": (302, b"", {"Location": f"{other.url}/moved"}),
            "/v2": {"data": [], "next": f"{other.url}/linked"},
        }[request.path]
        more = settings | {"headers": {"X-Tenant": "ours"}, "pagination": {"type": "link", "nextField": "next"}}
        assert items(get("/v1", **more)) + items(get("/v2", **more)) == ["/moved", "/linked"]
    assert {(request.headers[header], request.headers["X-Tenant"]) for request in http_api.requests} == {
        (value, "ours")
    }
    assert {(request.headers[header], request.headers["X-Tenant"]) for request in other.requests} == {(None, None)}


def test_a_key_in_the_query_reaches_no_name_or_message(http_api, get):
    auth = {"type": "ApiKey", "paramName": "key"}
    http_api.answer = lambda request: request.query
    assert get("/v1?a=1", auth=auth).files == {f"{http_api.url}/v1": b'{"a": "1", "key": "api-secret"}'}
    http_api.answer = lambda request: (401, request.query, {})
    with pytest.raises(Stop, match=r'"vendor"\) answered 401 Unauthorized: {"key": "\*\*\*"}. Check the credentials'):
        get(auth=auth)


def test_oauth_renews_a_token_that_has_expired(http_api, get):
    tokens = ["second-token", "first-token"]

    def answer(request):
        if request.path == "/token":
            return {"access_token": tokens.pop()} if b"client_secret=api-secret" in request.body else (401, {}, {})
        return {"data": [1]} if request.headers["Authorization"] == "Bearer second-token" else (401, {}, {})

    http_api.answer = answer
    assert items(get(login="client", auth={"type": "oauth", "tokenUrl": "/token", "scope": "read"})) == [1]


@pytest.mark.parametrize(
    "pagination",
    [
        {"type": "Link"},
        {"type": "Link", "nextField": "@odata.nextLink"},
        {"type": "Cursor", "nextField": "meta.next", "paramName": "at"},
        {"type": "Offset", "paramName": "at", "pageSize": 100},
        {"type": "Page"},
    ],
)
def test_every_page_is_read_though_the_server_caps_their_size(http_api, get, pagination):
    def answer(request):
        assert request.query["fund"] == "A"
        at = int(request.query.get("at", 2 * int(request.query.get("page", 1)) - 2))
        link = f"?fund=A&at={at + 2}" if at + 2 < len(ITEMS) else None
        body = {"data": ITEMS[at : at + 2], "meta": {"next": link and at + 2}, "@odata.nextLink": link}
        return 200, body, {"Link": f'<{link}>; rel="next"'} if link else {}

    http_api.answer = answer
    got = get("/v1?fund=A", pagination=pagination)
    assert (items(got), got.notes) == (ITEMS, [])


def test_pages_are_never_lost_or_repeated_in_silence(http_api, get):
    http_api.answer = lambda request: (200, {"data": [1], "after": "x"}, {"Link": '<?page=2>; rel="next"'})
    for pagination, says in [
        (None, "has more pages"),
        ({"type": "Link"}, "same page twice"),
        ({"type": "Offset"}, "same page twice"),
        ({"type": "Link", "maxPages": 1}, "more than 1 pages"),
        ({"type": "Page", "itemsField": "rows"}, "cannot be counted"),
    ]:
        with pytest.raises(Stop, match=says):
            get(pagination=pagination)
    assert 'it has no "aftr"' in get(pagination={"type": "Cursor", "nextField": "aftr"}).notes[0]


def test_busy_answers_are_retried_with_back_off(http_api, get, monkeypatch):
    monkeypatch.setattr("time.sleep", (pauses := []).append)
    answers = iter([(500, {}, {}), (429, {}, {"Retry-After": 7}), (503, {}, {}), {"data": [1]}])
    http_api.answer = lambda request: next(answers, (502, {}, {}))
    assert items(get(retrySeconds=1)) == [1]
    assert [int(pause) for pause in pauses] == [1, 7, 4]
    with pytest.raises(Transient, match=r"502 Bad Gateway. It was tried 5 times"):
        get()


def test_retry_after_may_be_a_date_and_a_long_one_is_left_to_airflow(http_api, get, monkeypatch):
    monkeypatch.setattr("time.sleep", (pauses := []).append)
    answers = iter([(429, {}, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), (429, {}, {"Retry-After": 3600})])
    http_api.answer = lambda request: next(answers)
    with pytest.raises(Transient, match=r"429 Too Many Requests. It was tried 2 times"):
        get(retrySeconds=1)
    assert pauses == [0]


def test_each_boundary_value_makes_one_call(http_api, get):
    http_api.answer = lambda request: {"data": [request.query["account"]]}
    got = get(
        input_records={"Id": ["b", "a&x=1", None, "b"]},
        boundaryField="Id",
        inputDerivedQueryParams=[{"paramName": "account", "sourceField": "id"}],
    )
    assert items(got) == ["a&x=1", "b"]
    assert "1 input records make no call" in got.notes[0]
