"""Each place that takes a secret. Given a `Plot`, each gives the processors of a run that works or that fails."""

import json
import tempfile
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from fake_tenant.portfolios import plant
from fake_tenant.signing_in import CLIENT, oauth
from fixtures._servers import Server, program
from fixtures.smtp import smtp_server
from harness import SEED, Workspace, find_instruments, find_portfolios, load_trades, processor, read, trades, write

MARK = "canary7q"
"""Every made-up secret has this in it, so that one is found however its other characters are escaped."""
AWKWARD = f"{MARK} p@ss\"w'ö/r\\d&;%{MARK}"
TRADES = trades(("T1", 5), ("T2", "five"))
LOAD = (find_portfolios(), find_instruments(), load_trades())
PLACES = []


@dataclass
class Plot:
    workspace: Workspace
    works: bool
    fixture: object
    closing: ExitStack
    secrets: set = field(default_factory=lambda: {MARK})
    servers: list = field(default_factory=list)
    """Mail servers."""
    _count: int = 0

    def token(self, value=AWKWARD):
        """A token for the value, which is kept where Airflow itself would not know to hide it."""
        return f"{{{{SECRET:{self.connect(Server('', 0, {'conn_type': 'generic'}), extra={'it': value})}.extra.it}}}}"

    def connect(self, server, **changes):
        self._count += 1
        return self.closing.enter_context(server.variant(f"vault{self._count}", **changes))

    def sign_in(self, server, **changes):
        """A connection with the server's own password, or with a wrong one if the run is to fail."""
        self.secrets.update(filter(None, [server.connection.get("password")]))
        return self.connect(server, **({} if self.works else {"password": AWKWARD}) | changes)


def place(function):
    PLACES.append(function)
    return function


def _folder(plot, files):
    """Settings that reach these files under a secret root, in a secret folder."""
    (folder := plot.workspace.folder / f"{MARK}-root/{MARK}-inner").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(content)
    return {"rootPath": plot.token(str(folder.parent)), "settleSeconds": 0}, plot.token(folder.name)


@place
def source_paths(plot):
    content = TRADES if plot.works else "Wrong,Columns\n1,2\n"
    root, inner = _folder(plot, {"a.csv": content, "b.csv": content, f"{MARK}.done": ""})
    marker, copy = plot.token(f"{MARK}.done"), {"type": "Local", "path": f"{inner}/copies/", **root}
    more = {"fileAvailabilityMarker": marker, "onMultipleFiles": "Latest", "copyTo": copy}
    return [read(f"{inner}/*.csv", sourceType="Local", **root, **more), *LOAD]


@place
def destination_paths(plot):
    root, inner = _folder(plot, {"in.txt": TRADES})
    source, name = {"type": "Local", "path": f"{inner}/in.txt", **root}, "out" if plot.works else "in.txt/out"
    return [
        processor("Transfer", source=source, destination=source | {"path": f"{inner}/moved/"}),
        read(source["path"], sourceType="Local", **root),
        write(destination=source | {"path": f"{inner}/{name}"}),
    ]


def _api(plot, reply):
    """A server that, if the run is to fail, repeats all that it was sent."""

    def answer(request):
        if request.path.startswith("/token"):
            return {"access_token": f"{MARK}-issued"}
        sent = [request.query, json.loads(request.body or "{}"), request.path, request.headers["Authorization"]]
        return reply if plot.works else (403, sent, {})

    server = plot.fixture("http_api")
    server.answer = answer
    return server


@place
def api_request(plot):
    url = f"{_api(plot, TRADES.encode()).url}/{plot.token(f'{MARK}-path')}?sig={plot.token(f'{MARK}+=/')}"
    sent = {"queryParams": {"q": plot.token()}, "body": {"b": [plot.token()]}, "headers": {"H": plot.token(MARK * 2)}}
    auth = {"type": "ApiKey", "paramName": "key", "token": plot.token()}
    return [read(url, sourceType="Api", auth=auth, **sent), *LOAD]


@place
def api_connection(plot):
    plot.secrets.add(b64encode(f"ops:{AWKWARD}".encode()).decode())
    id = plot.connect(_api(plot, TRADES.encode()), login="ops", password=AWKWARD)
    return [read("/trades", sourceType="Api", connectionId=id), *LOAD]


@place
def enrichment(plot):
    url = _api(plot, {"name": "Apple"}).url
    auth = {"type": "OAuth", "username": plot.token(f"{MARK}-id"), "token": plot.token()}
    auth["tokenUrl"] = plot.token(f"{url}/token/{MARK}")
    settings = {"keyField": "Isin", "fieldMappings": [{"source": "name", "target": "Name"}], "auth": auth}
    url = f"{url}/{plot.token(f'{MARK}-path')}/{{key}}"
    return [read(), processor("Enrichment", enrichmentSource="Api", url=url, **settings), write()]


@place
def pgp(plot):
    gnupg, _ = pytest.importorskip("gnupg"), program("gpg")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        gpg = gnupg.GPG(gnupghome=home)
        curves = {"key_type": "EDDSA", "key_curve": "ed25519", "subkey_type": "ECDH", "subkey_curve": "cv25519"}
        id = gpg.gen_key(gpg.gen_key_input(name_email="ops@example.test", passphrase=MARK * 2, **curves)).fingerprint
        public, private = gpg.export_keys(id), gpg.export_keys(id, True, passphrase=MARK * 2)
    plot.secrets.update(line for line in private.splitlines() if len(line) == 64)
    keys = {"publicKey": plot.token(public), "privateKey": plot.token(private), "passphrase": plot.token(MARK * 2)}
    stored = plot.connect(
        Server("", 0, {"conn_type": "generic"}), password=MARK * (2 + (not plot.works)), extra={"private_key": private}
    )
    source, sealed = ({"type": "Drive", "path": path, "settleSeconds": 0} for path in ("/in.csv", "/in.pgp"))
    return [
        processor("Transfer", source=source, destination=sealed, transformPipeline=["Pgp"], encryption=keys),
        read("/in.pgp", decryption={"connectionId": stored}, settleSeconds=0),
        *LOAD,
    ]


@place
def mail(plot):
    from aiosmtpd.smtp import AuthResult

    def check(*_):
        return AuthResult(success=plot.works, handled=False, message=None if plot.works else f"535 Not {MARK * 2}")

    server = plot.closing.enter_context(smtp_server("own_smtp", authenticator=check, auth_require_tls=False))
    plot.servers.append(server)
    # Loopback, spelt as nothing else spells it.
    plot.secrets.add(host := "127.000.000.001")
    login = {"smtpHost": plot.token(host), "username": plot.token(f"{MARK}-user"), "password": plot.token(MARK * 2)}
    mail = {"smtpPort": server.port, "useSsl": False, "from": "rcf@example.test", "to": "ops@example.test"}
    mail |= {"subject": f"About {plot.token()}", "body": f"{plot.token()} {{{{Details}}}}", "attachFlowSummary": True}
    return [read("/in.csv" if plot.works else "/absent.csv"), *LOAD, processor("Notification", **login, **mail)]


def _tenant(plot, connection):
    plant(tenant := plot.fixture("tenant"), SEED)
    tenant.tokens.update([MARK * 2] * plot.works)
    plot.fixture("monkeypatch").setenv("AIRFLOW_CONN_LUSID_DEFAULT", json.dumps(connection(tenant)))
    return [read(str(plot.workspace.drive / "in.csv"), sourceType="Local"), *LOAD]


@place
def lusid_token(plot):
    return _tenant(plot, lambda tenant: json.loads(tenant.connection()) | {"password": MARK * 2})


@place
def lusid_oauth(plot):
    plot.secrets.update(["pass word&1", "pass+word%261", CLIENT["client_secret"], "access-token-", "refresh-token-"])
    wrong = {} if plot.works else {"client_secret": AWKWARD}
    return _tenant(plot, lambda tenant: json.loads(tenant.connection(**oauth(tenant) | wrong)))


@place
def sftp(plot):
    server = plot.fixture("sftp")
    key = Path(server.connection["extra"]["key_file"]).read_text()
    plot.secrets.update(key.splitlines()[2:-2])
    extra = {"key_file": None, "private_key": key if plot.works else key[:-60], "private_key_passphrase": MARK * 2}
    id = plot.sign_in(server, extra=extra)
    return [read(str(plot.workspace.drive / "in.csv"), sourceType="Sftp", connectionId=id), *LOAD]


@place
def s3(plot):
    server = plot.fixture("s3")
    server.client.put_object(Bucket=(bucket := server.new_bucket()), Key="in.csv", Body=TRADES.encode())
    id = plot.sign_in(server, extra={"aws_session_token": MARK * 2})
    return [
        read("in.csv", sourceType="S3", connectionId=id, bucket=bucket if plot.works else "absent", settleSeconds=0),
        *LOAD,
    ]


def _query(plot, type, failing="SELECT CAST(CAST(@key AS text) AS integer) AS n", **settings):
    """PostgreSQL repeats a parameter that is not a number."""
    query = "SELECT 'x' AS n WHERE 'x' <> @key" if plot.works else failing
    settings |= {"query": query, "staticParameters": {"key": plot.token()}, "queryTimeout": 20}
    return [processor("Query", databaseType=type, **settings), write()]


@place
def postgres_string(plot):
    given = plot.fixture("postgres").connection
    plot.secrets.add(given["password"])
    string = f"Host={given['host']};Port={given['port']};User=postgres;Password={plot.token(given['password'])}"
    return _query(plot, "Postgres", connectionString=string)


@place
def postgres_connection(plot):
    return _query(plot, "Postgres", connectionId=plot.sign_in(plot.fixture("postgres")))


@place
def snowflake(plot):
    id = plot.sign_in(plot.fixture("snowflake"))
    return _query(plot, "Snowflake", "SELECT * FROM absent WHERE 'x' <> @key", connectionId=id)


@place
def mongo(plot):
    server = plot.fixture("mongo")
    server.database.planted.insert_one({"Ref": "T1"})
    if plot.works:
        server.database.command("createUser", "planter", pwd=f"{MARK}@/:", roles=["read"])
    id = plot.connect(server, login="planter", password=f"{MARK}@/:" if plot.works else AWKWARD)
    return [read("planted", sourceType="MongoDB", connectionId=id), write()]


@place
def activemq(plot):
    server = plot.fixture("activemq")
    queue = server.new_queue([TRADES])
    return [read(queue, sourceType="ActiveMQ", connectionId=plot.sign_in(server), idleSeconds=1), *LOAD]
