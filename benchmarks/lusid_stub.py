"""A tenant that keeps what it is sent, and acknowledges it. It checks nothing, so that it costs next to nothing."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

FUNDS = [f"F{n}" for n in range(50)]
_VERSION = {"effectiveFrom": "2026-01-01T00:00:00Z", "asAtDate": "2026-01-01T00:00:00Z"}
_NO_ADJUSTMENT = {"name": "HoldingsAdjustmentDoesNotExist", "code": 211}


class Stub(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.delay = f"http://127.0.0.1:{self.server_port}", 0.0
        self.bodies: list[bytes] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, method: str, path: str, body: bytes) -> object:
        """A read finds nothing but the portfolios and instruments. None stands for LUSID's 404."""
        if "/holdingsadjustments/" in path:
            return None
        if method == "GET" and ("/transactionportfolios/" in path or "/quotes/" in path):
            return {"values": [], "version": _VERSION}
        if "/quotes/" in path and path.endswith("/$get"):
            return {"values": {}}
        if "/transactions" in path:
            self.bodies.append(body)
            # LUSID echoes each transaction of a keyed batch.
            return (b'{"values":', body, b"}") if path.endswith("$batchUpsert") else {"version": _VERSION}
        if path.endswith("/identifierTypes"):
            isin = {"identifierType": "Isin", "propertyKey": "Instrument/default/Isin", "isUniqueIdentifierType": False}
            return {"values": [isin]}
        if path.endswith("/search/instruments"):
            luids = (f"LUID_{sought['value'][-8:]}" for sought in json.loads(body))
            return [{"masteredInstruments": [{"identifiers": {"LusidInstrumentId": {"value": id}}}]} for id in luids]
        if path.endswith("/$get"):
            facts = {"name": "Share", "identifiers": {}, "state": "Active"}
            return {"values": {luid: {"lusidInstrumentId": luid, **facts} for luid in json.loads(body)}}
        if "/propertydefinitions/" in path:
            return {"type": "Label", "valueType": "String", "dataTypeId": {"scope": "system", "code": "string"}}
        return {"values": [{"id": {"scope": "Bench", "code": code}} for code in FUNDS]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Stub

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(self.server.delay)
        reply = self.server.answer(self.command, unquote(urlsplit(self.path).path), body)
        status, reply = (404, _NO_ADJUSTMENT) if reply is None else (200, reply)
        content = reply if isinstance(reply, tuple) else (json.dumps(reply).encode(),)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(sum(map(len, content))))
        self.end_headers()
        self.wfile.writelines(content)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass
