"""Calls to a LUSID tenant. The book, Drive, Luminesce and Workflow share one host and one token."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from airflow_rcf.connectors.http import refuse_untrusted
from airflow_rcf.connectors.lusid_access import Access
from airflow_rcf.connectors.retry import Busy, CallFailed, RetryPolicy, Unanswered, failure_of
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.secrets import hide

if TYPE_CHECKING:
    import httpx

FIRST_WAIT = 1.0
_OAUTH_SCOPE = "openid client groups offline_access"
_RENEW_EARLY = 60

encode = msgspec.json.Encoder(decimal_format="number").encode
_decode = msgspec.json.Decoder(float_hook=Decimal).decode


class Refusal(Stop):
    """LUSID understood a call and did not carry it out."""

    def __init__(self, call: str, status: int, reason: str, code: object = None) -> None:
        super().__init__(f"LUSID refused {call} ({status}): {reason}")
        self.status, self.reason, self.code = status, reason, code


@dataclass(frozen=True)
class _Token:
    access: str = ""
    refresh: str = ""
    renew_at: float = 0


def route(template: str, *parts: str) -> str:
    """A path in which each of `parts` stays one segment, whatever it holds."""
    return template.format(*(quote(part, safe="").replace(".", "%2E") for part in parts))


class Tenant:
    """May be called from several threads at once."""

    def __init__(self, access: Access) -> None:
        import httpx

        self.access = access
        self.retries = RetryPolicy(access.attempts, FIRST_WAIT)
        self._http = httpx.Client(
            base_url=access.host,
            timeout=httpx.Timeout(access.timeout, connect=min(access.timeout, 30)),
            headers={"X-LUSID-Application": "airflow-rcf"},
        )
        self._token, self._signing_in = _Token(), threading.Lock()

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        params: Mapping[str, Any] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        save_to: Path | None = None,
        can_repeat: bool = True,
    ) -> bytes:
        """The reply. `body` is bytes, a file, or anything else to send as JSON. Empty `params` are left out."""
        content = body if body is None or isinstance(body, bytes | Path) else encode(body)
        query = {key: value for key, value in (params or {}).items() if value not in (None, [], ())}
        attempt = partial(self._attempt, method, path, content, query, headers or {}, save_to)
        return self.retries.run(attempt, retry_on=CallFailed if can_repeat else Busy)

    def json(self, method: str, path: str, body: object = None, **params: Any) -> Any:
        return self.read(self.call(method, path, body, params))

    def find(self, path: str, **params: Any) -> Any:
        """What is at `path`, or None."""
        try:
            return self.json("GET", path, **params)
        except Refusal as refusal:
            if refusal.status == 404:
                return None
            raise

    def pages(self, path: str, **params: Any) -> Iterator[list[Any]]:
        seen, page = set[str | None](), None
        while page not in seen:
            seen.add(page)
            reply = self.json("GET", path, **params, page=page)
            yield reply["values"]
            page = reply.get("nextPage")
            if not page:
                return
        raise Transient(f"LUSID gave the same page of {path} twice.")

    def read(self, reply: bytes, decode: Callable[[bytes], Any] = _decode) -> Any:
        try:
            return decode(reply)
        except msgspec.DecodeError as error:
            raise Transient(f"{self.access.host} did not answer as LUSID does: {error}.") from None

    def _attempt(
        self,
        method: str,
        path: str,
        content: bytes | Path | None,
        query: Mapping[str, Any],
        headers: Mapping[str, str],
        save_to: Path | None,
    ) -> bytes:
        def send(token: str) -> bytes:
            with _body(content) as (body, length):
                signed = {"Content-Type": "application/json", **headers, **length, "Authorization": f"Bearer {token}"}
                return self._exchange(method, path, save_to, content=body, params=query, headers=signed)

        token = ""
        for _ in range(3 if self.access.token_url else 1):
            try:
                token = self._bearer(refused=token)
                return send(token)
            except Refusal as refusal:
                if refusal.status != 401:
                    raise
        raise Stop(f'LUSID does not accept the token of the connection "{self.access.id}". It may have expired.')

    def _exchange(self, method: str, url: str, save_to: Path | None = None, **options: Any) -> bytes:
        import httpx

        call = f"{method} {url}"
        try:
            with self._http.stream(method, url, **options) as reply:
                if not reply.is_success:
                    raise _fault(call, reply)
                if save_to is None:
                    return b"".join(reply.iter_bytes())
                with save_to.open("wb") as file:
                    file.writelines(reply.iter_bytes())
                return b""
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            refuse_untrusted(error, f'The server of the connection "{self.access.id}"')
            raise Busy(f'LUSID could not be reached through the connection "{self.access.id}": {error}') from None
        except httpx.RequestError as error:
            raise Unanswered(f"LUSID did not answer {call}: {type(error).__name__}.") from None

    def _bearer(self, refused: str) -> str:
        if not self.access.token_url:
            token = self.access.password.strip()
            if not re.fullmatch("[!-~]+", token):
                raise Stop(f'The password of the connection "{self.access.id}" is not an access token.')
            return token
        with self._signing_in:
            if self._token.access == refused or time.monotonic() >= self._token.renew_at:
                self._token = self._sign_in()
            return self._token.access

    def _sign_in(self) -> _Token:
        access = self.access
        if self._token.refresh:
            with suppress(Refusal):
                form = {"grant_type": "refresh_token", "refresh_token": self._token.refresh}
                return self._grant(form, auth=(access.client_id, access.client_secret))
        form = {"grant_type": "password", "username": access.login, "password": access.password}
        try:
            return self._grant(form | {"client_id": access.client_id, "client_secret": access.client_secret})
        except Refusal as refusal:
            raise Stop(f'The connection "{access.id}" could not sign in to LUSID: {refusal.reason}') from None

    def _grant(self, form: dict[str, str], **options: Any) -> _Token:
        reply = self._exchange("POST", self.access.token_url, data=form | {"scope": _OAUTH_SCOPE}, **options)
        grant = self.read(reply, partial(msgspec.json.decode, type=_Grant, strict=False))
        refresh = hide(grant.refresh_token) if grant.refresh_token else self._token.refresh
        life = max(grant.expires_in - _RENEW_EARLY, grant.expires_in / 2)
        return _Token(hide(grant.access_token), refresh, time.monotonic() + life)


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 3600
    refresh_token: str | None = None


@contextmanager
def _body(content: bytes | Path | None) -> Iterator[tuple[Iterator[bytes] | None, dict[str, str]]]:
    """What to send, and the header for its length where httpx cannot tell it."""
    if isinstance(content, Path):
        with content.open("rb") as file:
            yield file, {}
    elif content is None:
        yield None, {}
    else:
        # httpx leaves each request in a reference cycle. A spent iterator does not keep the body there with it.
        yield iter([content]), {"Content-Length": str(len(content))}


def _fault(call: str, reply: "httpx.Response") -> Exception:
    status, problem = reply.status_code, {}
    with suppress(msgspec.DecodeError):
        problem = msgspec.json.decode(reply.read(), type=dict[str, Any])
    parts = [problem.get(key) for key in ("title", "detail", "errors", "error_description")]
    reason = " ".join(dict.fromkeys(str(part) for part in parts if part))[:600] or f"{reply.reason_phrase}."
    failure = failure_of(status, reply.headers, f"LUSID failed on {call} ({status}): {reason}")
    return failure or Refusal(call, status, reason, problem.get("code"))
