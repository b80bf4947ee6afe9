"""An ActiveMQ queue, over STOMP."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from shutil import copyfile
from typing import Any
from urllib.parse import quote, unquote

from airflow_rcf.connectors.contract import Payload, ReadRequest, Remote
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.secrets import connection

_ANSWER_SECONDS = 30


class ActiveMQ(Remote):
    """Drains the queue `path`. Each message is parsed as a file of its own. Needs the extra `activemq`."""

    selected_by = ("selector",)

    connection_id: str = setting(
        "An Airflow connection with the STOMP host and port, a login, and the extra `ssl` for TLS.", "activemq_default"
    )
    selector: str | None = setting("A JMS selector. Other messages stay on the queue.", None)
    idle_seconds: float = setting("The queue is drained once it has been silent for this long.", 2, gt=0)
    max_messages: int = setting("The most messages that one run takes. The rest wait for the next.", 100_000, ge=1)

    def path_fault(self, path: str | None) -> str | None:
        if path and path.startswith("/") and not path.startswith("/queue/"):
            return f'"{path}" is not a queue. Write its name, or /queue/name.'
        return super().path_fault(path)

    def probe(self, environment: Environment) -> None:
        with self._session():
            pass

    def payloads(self, request: ReadRequest) -> Iterator[Payload]:
        queue = request.path.removeprefix("/queue/")
        with tempfile.TemporaryDirectory() as scratch:
            self._drain(queue, request, Path(scratch))
            browsed = [(file.name, file) for file in sorted(Path(scratch).iterdir())]
            for name, file in [*request.kept(), *browsed]:
                yield Payload(f"{queue}/{unquote(name)}", save=partial(_copy, file))

    def _drain(self, queue: str, request: ReadRequest, scratch: Path) -> None:
        """A dry run only browses, and leaves its copies in `scratch`."""
        seen = {name.partition("-")[2] for name, _ in request.kept()}
        headers = {"browser": "true", "activemq.prefetchSize": "32000"} if request.is_dry else {}
        if self.selector:
            headers["selector"] = self.selector
        with self._session() as session:
            session.subscribe(queue, headers)
            while message := session.message(self.idle_seconds):
                # A message comes again if the line dropped between keeping and acknowledging it.
                id = quote(message.headers["message-id"], safe="")
                if id not in seen:
                    if len(seen) >= self.max_messages:
                        request.note(f'The queue {queue} has more than {len(seen)} messages ("maxMessages").')
                        break
                    seen.add(id)
                    file = scratch / f"{len(seen):07}-{id}"
                    file.write_bytes(message.body)
                    if not request.is_dry:
                        request.keep(file.name, file)
                        file.unlink()
                if not request.is_dry:
                    session.acknowledge(message)
            session.finish()

    @contextmanager
    def _session(self) -> Iterator["_Session"]:
        try:
            import stomp  # type: ignore[import-untyped]
        except ImportError:
            raise Stop('ActiveMQ needs an extra: pip install "airflow-rcf[activemq]".') from None

        stored = connection(self.connection_id)
        if not stored.host:
            raise Stop(f"The {self.describe()} has no host.")
        address = [(stored.host, stored.port or 61613)]
        line = stomp.Connection12(
            address, auto_decode=False, reconnect_attempts_max=1, try_loopback_connect=False, timeout=_ANSWER_SECONDS
        )
        if str(stored.extra_dejson.get("ssl")).lower() == "true":
            line.set_ssl(address, ca_certs=stored.extra_dejson.get("ca_certs"))
        session = _Session(line, self.describe())
        try:
            line.connect(stored.login, stored.password)
            session.expect("CONNECTED")
            yield session
        except (stomp.exception.StompException, ConnectionError, TimeoutError):
            raise Transient(f"The {self.describe()} could not reach its broker, or lost the line.") from None
        finally:
            with suppress(OSError):
                line.transport.disconnect_socket()


def _copy(source: Path, to: Path) -> None:
    copyfile(source, to)


class _Session:
    """Hands the frames that stomp.py's thread receives to the caller's."""

    def __init__(self, line: Any, system: str) -> None:
        self._line, self._system = line, system
        self._frames: SimpleQueue[Any] = SimpleQueue()
        self._is_subscribed = False
        self.on_connected = self.on_message = self.on_receipt = self.on_error = self._frames.put
        line.set_listener("rcf", self)

    def on_disconnected(self) -> None:
        self._frames.put(None)

    def subscribe(self, queue: str, headers: dict[str, str]) -> None:
        self._line.subscribe(f"/queue/{queue}", "rcf", "client-individual", headers, receipt="subscribed")

    def message(self, seconds: float) -> Any:
        """The next message, or None once the queue is silent or has been browsed to its end."""
        frame = self._next(seconds if self._is_subscribed else _ANSWER_SECONDS)
        if frame and frame.cmd == "RECEIPT":
            self._is_subscribed = True
            return self.message(seconds)
        return None if frame is None or frame.headers.get("browser") == "end" else frame

    def acknowledge(self, message: Any) -> None:
        self._line.ack(message.headers["ack"])

    def finish(self) -> None:
        """The receipt shows that the broker has every acknowledgement, and that its silence was not a dead line."""
        self._line.unsubscribe("rcf", receipt="done")
        self.expect("RECEIPT")

    def expect(self, command: str) -> None:
        while frame := self._next(_ANSWER_SECONDS):
            if frame.cmd == command:
                return
        raise Transient(f"The {self._system} got no answer in {_ANSWER_SECONDS} s. Is its port the STOMP one?")

    def _next(self, seconds: float) -> Any:
        try:
            frame = self._frames.get(timeout=seconds)
        except Empty:
            return None
        if frame is None:
            raise ConnectionError
        if frame.cmd == "ERROR":
            reason = frame.headers.get("message", "no reason was given").rstrip(".")
            raise Stop(f'The {self._system} was refused: {reason}. Check its login, "path" and "selector".')
        return frame
