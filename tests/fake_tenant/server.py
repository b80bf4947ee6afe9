"""The tenant's state, its HTTP server, and the faults that it can be told to have."""

import json
import re
import sqlite3
import ssl
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from fake_tenant.checks import Problem, validate

ROUTES = []
TOKEN = "personal-access-token"
ACCOUNT = {"username": "ops", "password": "pass word&1"}
_encode = msgspec.json.Encoder(decimal_format="number").encode


def route(method, path, model=None, status=200, service="lusid"):
    """Serves a path, in which `{}` is a segment. The reply must fit the SDK's `model`."""

    def add(handler):
        pattern = re.compile(re.escape(path).replace(r"\{\}", "([^/]+)"))
        ROUTES.append((method, pattern, handler, model, status, service))
        return handler

    return add


@dataclass
class Fault:
    """Spoils the calls that match `call`, a pattern for `METHOD /path`. With no status, they are never answered."""

    call: str
    status: int | None = None
    times: int = 1
    after_commit: bool = False
    retry_after: int | None = None
    delay: float = 0
    spares_repeats: bool = False
    _spoiled: set = field(default_factory=set)

    def strikes(self, request):
        same = request.call, str(request.query), request.body
        if not self.times or not re.search(self.call, request.call) or (self.spares_repeats and same in self._spoiled):
            return False
        self.times -= 1
        self._spoiled.add(same)
        return True


@dataclass
class Request:
    tenant: "Tenant"
    call: str
    query: dict
    headers: object
    body: bytes

    def one(self, name):
        return self.query.get(name, [None])[-1]

    @property
    def json(self):
        if self.headers["Content-Type"] not in ("application/json", "application/json-patch+json"):
            raise Problem("The body is not JSON.", 415)
        try:
            return json.loads(self.body, parse_float=Decimal, parse_constant=int, object_pairs_hook=_members)
        except ValueError as error:
            raise Problem(f"The body is not JSON: {error}") from None


def _members(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return {key: value for key, value in pairs if value is not None}


@dataclass
class Tenant:
    tls: ssl.SSLContext | None = None
    page_size: int = 2
    tokens: set = field(default_factory=lambda: {TOKEN})
    refresh_tokens: set = field(default_factory=set)
    token_life: int = 3600
    grants: list = field(default_factory=list)

    faults: list = field(default_factory=list)
    poison: str | None = None
    """An item that holds this text fails alone."""
    malformed: str | None = None
    """An item that holds this text has its whole request refused."""
    forgotten: str | None = None
    """An item that holds this text is neither loaded nor mentioned."""
    needs_approval: str | None = None
    """A transaction that holds this text is staged."""
    merges_adjustments: bool = False
    """Whether a second Adjust for an instant adds to the first. LUSID does not say."""
    requests: list = field(default_factory=list)
    bugs: list = field(default_factory=list)

    definitions: dict = field(default_factory=dict)
    cut_labels: dict = field(default_factory=dict)
    transaction_types: dict = field(default_factory=dict)
    portfolios: dict = field(default_factory=dict)
    groups: dict = field(default_factory=dict)
    instruments: dict = field(default_factory=dict)
    quotes: dict = field(default_factory=dict)
    legal_entities: list = field(default_factory=list)
    entity_types: dict = field(default_factory=dict)
    custom_entities: dict = field(default_factory=dict)
    datasets: dict = field(default_factory=dict)
    data_points: dict = field(default_factory=dict)
    task_definitions: dict = field(default_factory=dict)
    tasks: list = field(default_factory=list)
    drive: dict = field(default_factory=dict)
    executions: dict = field(default_factory=dict)
    database: sqlite3.Connection = field(default_factory=lambda: sqlite3.connect(":memory:", check_same_thread=False))

    def __enter__(self):
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(64)
        self._server.tenant = self
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.database.close()
        assert not self.bugs, "\n".join(self.bugs)

    def connection(self, **extra):
        """As an `AIRFLOW_CONN_` variable holds it."""
        login = {"password": TOKEN}
        if "token_url" in extra:
            login = {"login": ACCOUNT["username"], "password": ACCOUNT["password"]}
        return json.dumps({"conn_type": "lusid", "host": self.url, **login, "extra": extra})

    def calls(self, pattern):
        return [request for request in self.requests if re.search(pattern, request.call)]

    def serve(self, request):
        """The reply's status and body, and the fault that spoils it."""
        with self._lock:
            self.requests.append(request)
            fault = next((fault for fault in self.faults if fault.strikes(request)), None)
            if fault and not fault.after_commit:
                return None, None, fault
            try:
                return *self._answer(request), fault
            except Problem as problem:
                return problem.status, problem.body, fault
            except Exception:
                self.bugs.append(traceback.format_exc())
                return 400, {"title": "The fake tenant could not handle this."}, None

    def _answer(self, request):
        verb, path = request.call.split(" ")
        if path != "/oauth/token" and request.headers.get("Authorization", "")[7:] not in self.tokens:
            raise Problem("Unauthorized", 401)
        for method, pattern, handler, model, status, service in ROUTES:
            if method == verb and (found := pattern.fullmatch(path)):
                reply = handler(request, *map(unquote, found.groups()))
                try:
                    return status, validate(model, reply, service) if model else reply
                except Problem as problem:
                    raise AssertionError(problem.body["title"]) from None
        raise AssertionError(f"LUSID has no {request.call}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.server.tenant, f"{self.command} {url.path}", parse_qs(url.query), self.headers, body)
        status, reply, fault = self.server.tenant.serve(request) if len(self.path) < 8192 else (414, b"", None)
        if fault:
            time.sleep(fault.delay)
            status, reply = fault.status, {"name": "Injected", "code": 103, "title": "An injected fault."}
        if status is None:
            self.close_connection = True
            return
        content = reply if isinstance(reply, bytes) else _encode(reply)
        with suppress(ConnectionError):
            self.send_response(status)
            if fault and fault.retry_after is not None:
                self.send_header("Retry-After", fault.retry_after)
            self.send_header("Content-Type", "text/plain" if isinstance(reply, bytes) else "application/json")
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
