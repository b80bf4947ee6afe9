"""Calling an HTTP API: credentials that stay with their host, and retries."""

import re
import threading
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from airflow_rcf.connectors.retry import CallFailed, RetryPolicy, Unanswered, failure_of
from airflow_rcf.settings.errors import Stop, Transient, plural
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.secrets import MASK, connection, hide, redact

if TYPE_CHECKING:
    import httpx

_MOST_REDIRECTS = 10


class Auth(Settings):
    """How to log in to an API. What is not given here is taken from the connection's login and password."""

    label = "An API's auth"

    type: Literal["None", "Bearer", "Basic", "ApiKey", "OAuth", "OAuth2", "ClientCredentials"] = setting(
        "The scheme. The last three all mean OAuth's client credentials.", published=True
    )
    token: str | None = setting(
        "The bearer token, API key, password or client secret, as a `SECRET:` token.",
        None,
        also=("key", "apiKey", "password", "clientSecret"),
        published=True,
        tokens="secrets",
        repr=False,
    )
    username: str | None = setting("The user name or client id.", None, also=("clientId",), tokens="secrets")
    header_name: str = setting("The header that carries an API key.", "X-API-Key", also=("header",))
    param_name: str | None = setting("The query parameter that carries an API key, in place of a header.", None)
    token_url: str | None = setting("Where OAuth tokens are issued.", None, tokens="secrets")
    scope: str | None = setting("The OAuth scope.", None)

    @property
    def is_oauth(self) -> bool:
        return self.type in ("OAuth", "OAuth2", "ClientCredentials")

    def check(self, validation: Validation) -> None:
        if self.is_oauth:
            self.require(validation, "for OAuth", "token_url")


class HttpSettings(Settings):
    connection_id: str | None = setting(
        "An Airflow connection of type `http`. It gives the base of a relative URL, and the credentials.", None
    )
    auth: Auth | None = setting(
        "How to log in. By default, Basic if the connection has a login, and Bearer if it has only a password.",
        None,
        published=True,
    )
    headers: dict[str, str] = setting(
        "Headers to send. Like credentials, they stay with the first host.", {}, tokens="secrets"
    )
    timeout_seconds: float = setting("How long the server may be silent.", 60, also=("timeout",), gt=0)
    max_retries: int = setting("How often to repeat a call after 429, 5xx or a dropped line.", 4, ge=0, le=20)
    retry_seconds: float = setting("The first pause before a repeat. It doubles, unless the server names one.", 1, ge=0)

    def url_fault(self, url: str) -> str | None:
        if self.connection_id or url.lower().startswith(("http://", "https://", MASK)):
            return None
        return f'"{url}" must begin with https://, or else "connectionId" must give its base.'

    @contextmanager
    def calling(self, path: str) -> Iterator["Caller"]:
        """A caller whose credentials belong to the host of `path`."""
        import httpx

        with httpx.Client(timeout=self.timeout_seconds) as client:
            yield Caller(self, client, path)


class Caller:
    """May be used from several threads."""

    def __init__(self, settings: HttpSettings, client: "httpx.Client", path: str) -> None:
        self._settings, self._client = settings, client
        self._base, login, password = "", None, None
        if settings.connection_id:
            stored = connection(settings.connection_id)
            host, login, password = stored.host or "", stored.login, stored.password
            base = self.url(host if "://" in host else f"{stored.schema or 'https'}://{host}") if host else None
            self._base = str(base.copy_with(port=stored.port or base.port)) if base else ""
        self._auth = settings.auth or Auth.of({"type": "Basic" if login else "Bearer" if password else "None"})
        self._login, self._secret = self._auth.username or login or "", (self._auth.token or password or "").strip()
        if self._auth.type != "None" and not (self._secret or (self._auth.type == "Basic" and self._login)):
            raise Stop(f'{self._auth.type} auth needs "token", or a connection with a password.')
        if len(self._secret) > 4:
            hide(self._secret)
        self.home = self.url(path)
        self._token, self._lock = "", threading.Lock()

    def url(self, path: str) -> "httpx.URL":
        import httpx

        is_whole = path.lower().startswith(("http://", "https://"))
        try:
            url = httpx.URL(path if is_whole else f"{self._base.rstrip('/')}/{path.lstrip('/')}")
        except httpx.InvalidURL as error:
            raise Stop(f'"{redact(path)}" is not a URL: {error}.') from None
        if not url.host:
            raise Stop(f'"{redact(path)}" has no host. Give it one, or give the connection one.')
        return url

    def call(self, url: "httpx.URL", body: bytes | None = None, allowed: tuple[int, ...] = ()) -> "httpx.Response":
        """The whole reply to a GET, or to a POST of JSON. Its status is a success or is `allowed`."""
        for _ in range(_MOST_REDIRECTS):
            reply = self._authorised(url, body)
            if not reply.has_redirect_location:
                return self._checked(reply, url, allowed)
            url, body = follow(url, reply.headers["location"]), body if reply.status_code in (307, 308) else None
        raise Stop(f"{shown(url)} redirects more than {_MOST_REDIRECTS} times.")

    def _authorised(self, url: "httpx.URL", body: bytes | None) -> "httpx.Response":
        method, headers = ("GET", {}) if body is None else ("POST", {"Content-Type": "application/json"})
        if (url.scheme, url.host, url.port) != (self.home.scheme, self.home.host, self.home.port):
            return self._send(method, url, headers, content=body)
        auth, headers = self._auth, headers | self._settings.headers
        if auth.is_oauth:
            token = self._access_token(spent="")
            reply = self._send(method, url, headers | {"Authorization": f"Bearer {token}"}, content=body)
            if reply.status_code != 401:
                return reply
            headers["Authorization"] = f"Bearer {self._access_token(spent=token)}"
        elif auth.type == "ApiKey" and auth.param_name:
            url = url.copy_set_param(auth.param_name, self._secret)
        elif auth.type == "ApiKey":
            headers[auth.header_name] = self._secret
        elif auth.type != "None":
            headers["Authorization"] = self._basic() if auth.type == "Basic" else f"Bearer {self._secret}"
        return self._send(method, url, headers, content=body)

    def _basic(self) -> str:
        return f"Basic {hide(b64encode(f'{self._login}:{self._secret}'.encode()).decode())}"

    def _access_token(self, spent: str) -> str:
        with self._lock:
            if self._token == spent:
                url = self.url(self._auth.token_url or "")
                form = {"grant_type": "client_credentials"} | ({"scope": self._auth.scope} if self._auth.scope else {})
                reply = self._send("POST", url, {"Authorization": self._basic()}, data=form)
                if reply.status_code in (400, 401):
                    # OAuth has two ways to present a client, and many servers take only one.
                    reply = self._send(
                        "POST", url, {}, data=form | {"client_id": self._login, "client_secret": self._secret}
                    )
                try:
                    self._token = hide(self._checked(reply, url).json()["access_token"])
                except (ValueError, KeyError, TypeError):
                    raise Stop(f'{shown(url)} gave no access token. Check "tokenUrl".') from None
            return self._token

    def _send(self, method: str, url: "httpx.URL", headers: Mapping[str, str], **body: Any) -> "httpx.Response":
        tries = 0

        def attempt() -> "httpx.Response":
            nonlocal tries
            tries += 1
            return self._send_once(method, url, headers, **body)

        try:
            return RetryPolicy(self._settings.max_retries + 1, self._settings.retry_seconds).run(attempt)
        except CallFailed as failure:
            raise Transient(f"{shown(url)}{self._through} {failure}. It was tried {plural(tries, 'time')}.") from None

    def _send_once(self, method: str, url: "httpx.URL", headers: Mapping[str, str], **body: Any) -> "httpx.Response":
        import httpx

        try:
            reply = self._client.request(method, url, headers=headers, **body)
        except (httpx.LocalProtocolError, httpx.UnsupportedProtocol, UnicodeEncodeError):
            raise Stop(f"{shown(url)} cannot be called: the URL or a header is not valid HTTP.") from None
        except httpx.RequestError as error:
            refuse_untrusted(error, shown(url))
            raise Unanswered(f"did not answer in full: {str(error).rstrip('.') or type(error).__name__}") from None
        failure = failure_of(reply.status_code, reply.headers, f"answered {reply.status_code} {reply.reason_phrase}")
        if failure:
            raise failure
        return reply

    def _checked(self, reply: "httpx.Response", url: "httpx.URL", allowed: tuple[int, ...] = ()) -> "httpx.Response":
        if reply.is_success or reply.status_code in allowed:
            return reply
        excerpt = " ".join(redact(reply.text).split())[:200]
        advice = ' Check the credentials, and "auth".' if reply.status_code in (401, 403) else ""
        start = f"{shown(url)}{self._through} answered {reply.status_code} {reply.reason_phrase}"
        raise Stop(f"{start}{f': {excerpt}' if excerpt else ''}.{advice}")

    @property
    def _through(self) -> str:
        return f' (connection "{self._settings.connection_id}")' if self._settings.connection_id else ""


def refuse_untrusted(error: Exception, server: str) -> None:
    """No retry mends a certificate."""
    if found := re.search(r"CERTIFICATE_VERIFY_FAILED\] (?:certificate verify failed: )?([^(]*)", str(error)):
        raise Stop(
            f"{server} has a certificate that is not trusted: {found[1].rstrip('. ')}. "
            "For a private authority, name its certificate in the worker's SSL_CERT_FILE."
        ) from None


def follow(url: "httpx.URL", link: str) -> "httpx.URL":
    import httpx

    try:
        return url.join(link)
    except (httpx.InvalidURL, ValueError):
        raise Stop(f"{shown(url)} links to something that is not a URL.") from None


def shown(url: "httpx.URL") -> str:
    """Without its query, which in a signed link is a credential."""
    return redact(str(url.copy_with(query=None, userinfo=b"", fragment=None)))
