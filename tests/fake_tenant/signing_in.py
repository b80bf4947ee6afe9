"""The OAuth token endpoint."""

from base64 import b64encode
from urllib.parse import parse_qsl

from fake_tenant.checks import Problem
from fake_tenant.server import ACCOUNT, route

CLIENT = {"client_id": "rcf", "client_secret": "client-secret"}


def oauth(tenant):
    """The extras of a connection that signs in."""
    return {"token_url": f"{tenant.url}/oauth/token", **CLIENT}


@route("POST", "/oauth/token")
def grant(request):
    tenant, form = request.tenant, dict(parse_qsl(request.body.decode()))
    if form["grant_type"] == "password":
        is_sound = form.items() >= (ACCOUNT | CLIENT).items()
    else:
        basic = "Basic " + b64encode(":".join(CLIENT.values()).encode()).decode()
        is_sound = form["refresh_token"] in tenant.refresh_tokens and request.headers["Authorization"] == basic
    if not is_sound or "offline_access" not in form["scope"]:
        raise Problem("The credentials were not valid.")
    tenant.grants.append(form["grant_type"])
    tenant.tokens.add(access := f"access-token-{len(tenant.grants)}")
    tenant.refresh_tokens.add(refresh := f"refresh-token-{len(tenant.grants)}")
    return {"access_token": access, "refresh_token": refresh, "expires_in": tenant.token_life}
