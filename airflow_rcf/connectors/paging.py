"""Following an API's reply from page to page."""

import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal

from airflow_rcf.connectors.http import follow, shown
from airflow_rcf.formats.json_decoding import UNREADABLE, decode
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation

if TYPE_CHECKING:
    import httpx


class Pagination(Settings):
    """Fields of a JSON reply are named by dotted paths, as in `meta.next`."""

    type: Literal["Link", "Cursor", "Offset", "Page"] = setting("How the next page is asked for.")
    next_field: str | None = setting(
        "The field that holds the next link or cursor. Without it, a link is taken from the `Link` header.",
        None,
        also=("nextLinkField", "cursorField", "nextPath", "cursorPath"),
    )
    param_name: str | None = setting(
        "The query parameter to advance. By default `cursor`, `offset` or `page`.",
        None,
        also=("cursorParam", "offsetParam", "pageParam"),
    )
    page_size: int | None = setting("How many records to ask for in a page.", None, also=("limit",), ge=1)
    page_size_param: str = setting("The query parameter for `pageSize`.", "limit", also=("limitParam",))
    items_field: str | None = setting(
        "For `Offset` and `Page`, the field that lists the records, if the reply has more than one list.", None
    )
    start: int | None = setting("The first offset or page. By default 0 and 1.", None, ge=0)
    max_pages: int = setting("More pages than this is an error.", 10_000, ge=1)

    def check(self, validation: Validation) -> None:
        if self.type == "Cursor":
            self.require(validation, "to find the cursor", "next_field")

    def pages(
        self, call: Callable[["httpx.URL"], "httpx.Response"], first: "httpx.URL", note: Callable[[str], None]
    ) -> Iterator["httpx.Response"]:
        """Counted pages end at an empty one, not a short one: a server may send fewer records than it is asked for."""
        name = self.param_name or self.type.lower()
        is_counted = self.type in ("Offset", "Page")
        at = int(self.type == "Page") if self.start is None else self.start
        first = first.copy_set_param(self.page_size_param, self.page_size) if self.page_size else first
        url, seen = first.copy_set_param(name, at) if is_counted else first, set[bytes]()
        while True:
            reply = call(url)
            count = self._count(reply) if is_counted else None
            if count == 0 and seen:
                return
            # Pages that are linked only by a header may be alike.
            mark = sha256(str(url).encode() if self.type == "Link" else reply.content).digest()
            if mark in seen:
                raise Stop(f'{shown(first)} gave the same page twice. Check "pagination".')
            if len(seen) == self.max_pages:
                raise Stop(f'{shown(first)} has more than {self.max_pages} pages. Narrow it, or raise "maxPages".')
            seen.add(mark)
            yield reply
            if count:
                at += count if self.type == "Offset" else 1
                url = first.copy_set_param(name, at)
            elif not is_counted and (onward := self._onward(reply)):
                url = follow(reply.url, onward) if self.type == "Link" else first.copy_set_param(name, onward)
            else:
                if self.next_field and not is_counted and len(seen) == 1 and self._never_mentions_next(reply):
                    note(f'Only one page of {shown(first)} was read: it has no "{self.next_field}".')
                return

    def _never_mentions_next(self, reply: "httpx.Response") -> bool:
        """A last page may leave the field out, but so would every page if `nextField` were misspelt."""
        return re.split("[./]", self.next_field or "")[-1] + '"' not in reply.text

    def _onward(self, reply: "httpx.Response") -> str | None:
        if not self.next_field:
            return reply.links.get("next", {}).get("url")
        value = pick(json_of(reply), self.next_field)
        if isinstance(value, dict | list) or value is True:
            raise Stop(f'"{self.next_field}" in the reply from {shown(reply.url)} is not a link or a cursor.')
        return None if value is None or value is False else str(value)

    def _count(self, reply: "httpx.Response") -> int:
        if reply.status_code == 204:
            return 0
        items = pick(json_of(reply), self.items_field)
        if isinstance(items, dict) and not self.items_field:
            lists = [value for value in items.values() if isinstance(value, list)]
            items = lists[0] if len(lists) == 1 else None
        if not isinstance(items, list):
            raise Stop(f'The records in the reply from {shown(reply.url)} cannot be counted. Check "itemsField".')
        return len(items)


def json_of(reply: "httpx.Response") -> Any:
    """Fractions stay as they were written."""
    try:
        return decode(reply.text.removeprefix("\ufeff") or "null")
    except UNREADABLE as error:
        raise Stop(f"The reply from {shown(reply.url)} is not JSON: {error}.") from None


def pick(document: Any, path: str | None) -> Any:
    """What a dotted path leads to, or None. A key may itself hold dots, as `@odata.nextLink` does."""
    if not path or not isinstance(document, dict):
        return None if path else document
    if path in document:
        return document[path]
    outer, _, rest = path.replace("/", ".").partition(".")
    return pick(document.get(outer), rest)
