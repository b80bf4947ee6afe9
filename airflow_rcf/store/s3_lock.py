"""A lock between machines, made of S3's conditional writes."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Any
from uuid import uuid4

from airflow_rcf.settings.errors import RcfError, Stop, Transient

log = logging.getLogger(__name__)
LEASE_SECONDS = 120
_RENEWALS_A_LEASE, _LOOKS_A_LEASE = 8, 100
_BEATEN = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}
_FREE = "free"


@dataclass
class Lease:
    """The holder keeps rewriting one object. A waiter who sees it unchanged for `seconds` takes it over.

    Each measures time by its own clock alone, so the machines' clocks need not agree.
    """

    client: Any
    at: dict[str, str]
    seconds: float
    explained: Callable[[], AbstractContextManager[None]]
    _holder: str = field(default_factory=lambda: uuid4().hex)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._take()
        done = Event()
        renewing = Thread(target=self._keep_renewing, args=(done,), daemon=True)
        renewing.start()
        try:
            # Writing afresh what is already there must be refused.
            if self._write(self._holder, None):
                raise Stop("The flow store's server ignores conditional writes, so it cannot keep two runs apart.")
            yield
        finally:
            done.set()
            renewing.join()
            is_ours = self._renew(self._holder)
            with suppress(RcfError):  # it then lapses
                self._renew(_FREE)
        if not is_ours:
            raise Transient(
                f"This task lost touch with the flow store for over {self.seconds:g} s while it wrote, "
                "and another run may have written meanwhile. Run it again, and then that run."
            )

    def _take(self) -> None:
        seen, since, has_waited = None, time.monotonic(), False
        while True:
            holder, version = self._read()
            if holder == self._holder:  # the write went through, and only its answer was lost
                return
            if version != seen:
                seen, since = version, time.monotonic()
            if (holder == _FREE or time.monotonic() - since > self.seconds) and self._write(self._holder, version):
                return
            if not has_waited:
                log.info("Waiting for another run to finish writing.")
            has_waited = True
            time.sleep(self.seconds / _LOOKS_A_LEASE)

    def _keep_renewing(self, done: Event) -> None:
        while not done.wait(self.seconds / _RENEWALS_A_LEASE):
            with suppress(RcfError):
                self._renew(self._holder)

    def _renew(self, holder: str) -> bool:
        """Whether the lease was still ours."""
        current, version = self._read()
        return current == self._holder and (self._write(holder, version) or self._read()[0] == holder)

    def _read(self) -> tuple[str, str | None]:
        with self.explained():
            try:
                reply = self.client.get_object(**self.at)
            except self.client.exceptions.NoSuchKey:
                return _FREE, None
            return reply["Body"].read().decode().partition(" ")[0], reply["ETag"]

    def _write(self, holder: str, version: str | None) -> bool:
        """Whether the object was still at that version. No two writes are alike, so neither are their versions."""
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        with self.explained():
            try:
                self.client.put_object(**self.at, Body=f"{holder} {uuid4().hex}".encode(), **condition)
            except self.client.exceptions.ClientError as error:
                if error.response["Error"].get("Code") in _BEATEN:
                    return False
                raise
        return True
