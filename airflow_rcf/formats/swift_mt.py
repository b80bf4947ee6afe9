"""SWIFT MT messages."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from airflow_rcf.formats.contract import BATCH, FAULT, LINE, CutOff, ParseRequest
from airflow_rcf.formats.nested import Nesting, Sets
from airflow_rcf.formats.swift.cash import CashStatements, payment
from airflow_rcf.formats.swift.messages import Damaged, Message, NumberedRecords, apparent_type, messages
from airflow_rcf.formats.swift.securities import Pages, deal, statement_records
from airflow_rcf.formats.swift.sequences import tree
from airflow_rcf.formats.swift.values import NUMBERS, joined
from airflow_rcf.formats.text import TextParser, refuse_if_large
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting

_DEALS = ("515", "537", "54x", *map(str, range(540, 549)))


class SwiftMtParser(Sets, TextParser):
    """SWIFT MT. A record is a holding (535), a transaction (536), a statement line (940, 942, 950) or a message."""

    label = "SwiftMt"
    has_columns = False

    message_type: str | None = setting(
        "The type of messages that have no header, such as `950`. By default it is told from their tags.",
        None,
        pattern="^[0-9]{3}$",
    )

    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        refuse_if_large(path, request)
        with self.open(path, request) as file:
            text = "\n" + file.read().replace("\r\n", "\n").replace("\r", "\n").lstrip("\x01")
        reading = _StatementReader(self, request)
        records = reading.records(text)
        while batch := list(islice(records, BATCH)):
            frame = Nesting().flatten([record for _, record in batch], request.name)
            yield frame.rename({f"#{FAULT}": FAULT}, strict=False).with_columns(
                pl.Series(LINE, [line for line, _ in batch], pl.UInt32),
                *request.parsed_numbers({name: frame[name] for name in NUMBERS if name in frame}),
            )
        if gaps := [*reading.cut_off, *reading.pages.gaps, *reading.cash.gaps]:
            raise CutOff(f"{request.name} is incomplete: {'; '.join(gaps[:5])}.")


class _StatementReader:
    def __init__(self, settings: SwiftMtParser, request: ParseRequest) -> None:
        self._settings, self._request = settings, request
        self.pages = Pages()
        self.cash = CashStatements(settings.set_delimiter, lambda why: request.warn(f"{request.name}:{why}"))
        self.cut_off: list[str] = []

    def records(self, text: str) -> NumberedRecords:
        found = messages(text)
        message = next(found, None)
        if message is None:
            raise Stop(f'{self._request.name} holds no SWIFT message: it has no "{{4:" and no tag such as ":20:".')
        while message:
            following = next(found, None)
            kind = message.header.get("MessageType") or self._settings.message_type or apparent_type(message.tags)
            header = {"MessageType": None} | message.header | {"MessageType": kind}
            try:
                if message.is_closed or following:
                    yield from ((line, header | record) for line, record in self._decoded(message, kind or ""))
                else:
                    self.cut_off.append(f"it is cut off in the message of line {message.line}")
            except Damaged as damage:
                yield message.line, header | {FAULT: str(damage)}
            message = following

    def _decoded(self, message: Message, kind: str) -> NumberedRecords:
        delimiter = self._settings.set_delimiter
        if not message.is_closed or not message.tags:
            raise Damaged('The message is incomplete: its text must be between "{4:" and "-}".')
        if kind in ("940", "942", "950"):
            yield from self.cash.records(message, kind)
            return
        root = tree(message)
        if kind in ("535", "536", "537"):
            self.pages.note(root, kind)
        if kind in ("535", "536"):
            if kind == "535" and ("GENL/22F:CODE", "DELT") in root.raw(without=("SUBSAFE",)):
                self._request.warn(f"{self._request.name}:{message.line}: the statement lists only what has changed.")
                self._request.lists_only_changes()
            yield from statement_records(root, kind, delimiter)
            return
        decoded = deal(root, delimiter) if kind in _DEALS else payment(message.tags) if kind in ("103", "202") else {}
        yield message.line, decoded | joined(root.raw(), delimiter)
