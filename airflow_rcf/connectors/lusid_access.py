"""What a `lusid` connection says: where the tenant is, and how to sign in."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.secrets import connection, hide

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _secure(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError("write it as https://acme.lusid.com")
    if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in _LOOPBACK):
        raise ValueError("it must begin with https://, since credentials are sent to it")
    return url


class Access(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    host: Annotated[str, AfterValidator(_secure)]
    password: str = Field(repr=False)
    """An access token, unless there is a `token_url`."""
    login: str = ""
    token_url: Annotated[str, AfterValidator(_secure)] = ""
    client_id: str = ""
    client_secret: str = Field("", repr=False)
    timeout: float = Field(300, gt=0)
    attempts: int = Field(6, ge=1)
    concurrency: int = Field(8, ge=1, le=64)
    create_definitions: bool = True

    @classmethod
    def of(cls, id: str) -> Self:
        found = connection(id)
        scheme, _, address = (found.host or "").strip().rpartition("://")
        # LUSID's SDKs are given the URL with its first prefix, so that is how people have it written down.
        host = f"{scheme or 'https'}://{address.rstrip('/').removesuffix('/api')}"
        if found.port:
            host = f"{host}:{found.port}"
        given = {**found.extra_dejson, "id": id, "host": host, "login": found.login, "password": found.password}
        try:
            access = cls.model_validate({key: value for key, value in given.items() if value not in (None, "")})
        except ValidationError as error:
            faults = (f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}" for fault in error.errors())
            raise Stop(f'The connection "{id}" is not usable. {"; ".join(faults)}.') from None
        flow = [access.token_url, access.login, access.client_id, access.client_secret]
        if (access.token_url or access.client_id) and not all(flow):
            raise Stop(f'For OAuth, the connection "{id}" needs a login, token_url, client_id and client_secret.')
        if access.client_secret:
            hide(access.client_secret)
        return access
