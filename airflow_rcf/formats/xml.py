"""XML, read a block at a time. Nothing outside the file is fetched, and no entity is resolved."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import polars as pl

from airflow_rcf.formats.contract import LINE, CutOff, ParseRequest
from airflow_rcf.formats.nested import OWN_VALUE
from airflow_rcf.formats.text import Encoding
from airflow_rcf.formats.tree import TreeParser
from airflow_rcf.settings.errors import Stop, nearest
from airflow_rcf.settings.gc_pause import no_collection
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import fold

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_BLOCK = 2 << 20
_OPENING = 8192
_MOST_PATHS = 1000
_SCHEMA_HINT = "{http://www.w3.org/2001/XMLSchema-instance}"
_SAFELY: dict[str, Any] = {"resolve_entities": False, "no_network": True, "remove_comments": True, "remove_pis": True}


class XmlParser(TreeParser):
    """XML. With no `recordPath`, the records are the children of the root."""

    label = "Xml"

    encoding: Encoding | None = setting("How the text is stored. By default, as the file declares, or UTF-8.", None)

    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        harvest = _Harvest(self.steps, keeps_rest=bool(self.ancestor_fields))
        if self.ancestor_fields:
            yield from self._with_ancestors(self._batches(path, harvest, request), harvest, request)
        else:
            yield from self._batches(path, harvest, request)
        if harvest.damage:
            raise CutOff(harvest.damage)
        if not harvest.line:
            self._explain_absence(harvest, request)

    def _batches(self, path: Path, harvest: "_Harvest", request: ParseRequest) -> Iterator[pl.DataFrame]:
        from lxml import etree

        root = None
        try:
            with path.open("rb") as file:
                for root, is_open in _growing_tree(self._blocks(file), bool(self.encoding), request.name):
                    yield from self._reap(root, is_open, harvest, request)
        except (etree.XMLSyntaxError, UnicodeError) as error:
            harvest.damage = _explain(error, request.name)
            if root is None:
                raise Stop(harvest.damage) from None

    def _blocks(self, file: BinaryIO) -> Iterator[bytes]:
        blocks: Iterator[bytes] = chain([file.read(_OPENING)], iter(partial(file.read, _BLOCK), b""))
        if self.encoding:
            blocks = (text.encode() for text in codecs.iterdecode(blocks, self.encoding))
        # White space before the declaration moves behind it, so that lines keep their numbers.
        start = re.sub(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml.*?\?>)", rb"\2\1", next(blocks, b""), flags=re.DOTALL)
        return chain([start], blocks)

    def _reap(
        self, root: "Element", is_open: bool, harvest: "_Harvest", request: ParseRequest
    ) -> Iterator[pl.DataFrame]:
        with no_collection():
            objects, lines = harvest.take(root, is_open)
        if objects:
            yield self.flatten(objects, request.name).with_columns(pl.Series(LINE, lines, pl.UInt32))

    def _with_ancestors(
        self, batches: Iterable[pl.DataFrame], harvest: "_Harvest", request: ParseRequest
    ) -> Iterator[pl.DataFrame]:
        """An ancestor's value may come after its records, so they wait for the end of the file."""
        waiting = list(batches)
        if not waiting:
            return
        content = cache(_content)
        parents = {parent: at for at, parent in enumerate(dict.fromkeys(harvest.parents))}
        lineages = [
            tuple((_local(above.tag), content(above)) for above in [parent, *parent.iterancestors()][::-1])
            if parent is not None
            else ()
            for parent in parents
        ]
        inherited, start = self.inherited(lineages, [parents[parent] for parent in harvest.parents], request), 0
        for records in waiting:
            yield self.attach(records, inherited.slice(start, records.height), request)
            start += records.height

    def _explain_absence(self, harvest: "_Harvest", request: ParseRequest) -> None:
        """A quiet day's file has the place for records. A wrong path has not, or is a near miss."""
        if not self.steps:
            return
        *above, last = self.steps
        names = {path[-1] for path in harvest.paths}
        folded = [list(map(fold, path)) for path in harvest.paths]
        has_place = any(path[-len(above) :] == above for path in folded) if above else not harvest.has_repeats
        leads = {name for name in names if fold(name) not in (*above, f"{last}s")}
        if not has_place or folded[0] == ["html"] or nearest(last, leads, cutoff=0.8):
            raise self.no_records(["/".join(path[-3:]) for path in harvest.paths], request)
        request.warn(self.quiet_day(request))


class _Harvest:
    """Takes the whole records out of a tree that is still being parsed, so that it stays small."""

    def __init__(self, steps: tuple[str, ...], keeps_rest: bool) -> None:
        self._steps, self._keeps_rest = steps, keeps_rest
        self._objects: list[Any] = []
        self._lines: list[int] = []
        self._seen: dict[Element, int] = {}
        self.parents: list[Element | None] = []
        self.paths: dict[tuple[str, ...], None] = {}
        self.line, self.has_repeats, self.damage = 0, False, ""

    def take(self, root: "Element", is_open: bool) -> tuple[list[Any], list[int]]:
        self._objects, self._lines = [], []
        path = (_local(root.tag),)
        if not self._is_record(path):
            self._walk(root, path, is_open)
        elif not is_open:
            self._add(root, None)
        return self._objects, self._lines

    def _is_record(self, path: tuple[str, ...]) -> bool:
        return tuple(map(fold, path[-len(self._steps) :])) == self._steps if self._steps else len(path) == 2

    def _walk(self, parent: "Element", path: tuple[str, ...], is_open: bool) -> None:
        if len(self.paths) < _MOST_PATHS:
            self.paths[path] = None
        children = list(parent)[self._seen.pop(parent, 0) :]
        is_record: dict[str, bool] = {}
        for child in children:
            tag = child.tag
            if tag not in is_record:
                is_record[tag] = self._is_record((*path, _local(tag)))
            else:
                self.has_repeats = True
            # The parser may still be adding to the last child.
            is_last = is_open and child is children[-1]
            if is_last and is_record[tag]:
                break
            if is_record[tag]:
                self._add(child, parent)
            else:
                self._walk(child, (*path, _local(tag)), is_last)
            if not is_last and (is_record[tag] or not self._keeps_rest):
                child.clear()
                parent.remove(child)
        if is_open:
            self._seen[parent] = max(len(parent) - 1, 0)

    def _add(self, record: "Element", parent: "Element | None") -> None:
        """Records that share a line take the numbers after it, so that each has its own."""
        self.line = max(self.line + 1, record.sourceline or 0)  # type: ignore[call-overload]
        content = _content(record, is_record=True)
        self._objects.append(content if type(content) is dict else {_local(record.tag): content})
        self._lines.append(self.line)
        if self._keeps_rest:
            self.parents.append(parent)


def _growing_tree(blocks: Iterator[bytes], is_utf8: bool, name: str) -> Iterator[tuple["Element", bool]]:
    """The root after each block, and whether it is still open. A fault is raised after what came before it."""
    from lxml import etree

    options: dict[str, Any] = _SAFELY | {"events": ("start",), "encoding": "utf-8" if is_utf8 else None}
    first = next(blocks)
    # Asking only for the root's start spares making an object for every element.
    opening = re.search(rb"<(?:[\w.-]+:)?([A-Za-z_][\w.-]*)[\s/>]", re.sub(rb"(?s)<!--.*?-->", b"", first))
    parser: Any = etree.XMLPullParser(**options, tag="{*}" + opening[1].decode() if opening else None)
    root = None
    for block in chain([first], blocks, [None]):
        fault = None
        try:
            closed = parser.close() if block is None else parser.feed(block)
        except etree.XMLSyntaxError as error:
            closed, fault = None, error
        started = [element for _, element in parser.read_events()]
        if root is None and (started or closed is not None):
            tree = (started[0] if started else closed).getroottree()
            declarations = tree.docinfo.internalDTD
            if declarations is not None and declarations.entities():
                raise Stop(f"{name} declares XML entities, which are never resolved. Have it sent without them.")
            root = tree.getroot()
        if root is not None:
            yield root, closed is None
        if fault:
            raise fault


def _explain(error: Exception, name: str) -> str:
    cause = re.sub(r", line \d+, column \d+.*", "", str(error), flags=re.DOTALL).strip()
    if isinstance(error, UnicodeError) or "encoding" in cause.lower():
        return f'{name} is not in the encoding expected. Set encoding to what it was saved as, such as "cp1252".'
    return f"{name}:{getattr(error, 'lineno', 0) or 1}: the XML is damaged or cut off, and ends here ({cause})."


@lru_cache(4096)
def _local(tag: Any) -> str:
    if not isinstance(tag, str):
        raise Stop("The XML uses an entity, and entities are never resolved. Have it sent without them.")
    return tag.rpartition("}")[2]


def _content(element: "Element", is_record: bool = False) -> Any:
    """The element as JSON would have it: text, or an object of its attributes and children."""
    text = element.text
    text = text and text.strip()
    attributes = element.items()
    if not attributes and not len(element):
        return text
    content: dict[str, Any] = {}
    if text or not is_record:
        pieces = [text, *((child.tail or "").strip() for child in element)]
        if own := " ".join(filter(None, pieces)):
            content[OWN_VALUE] = own
    for key, value in attributes:
        if not key.startswith(_SCHEMA_HINT):  # type: ignore[arg-type]
            content[_local(key)] = value
    for child in element:
        # Most elements are leaves, which are spared a call.
        inner = _content(child) if len(child) or child.keys() else (text := child.text) and text.strip()
        name = _local(child.tag)
        if name not in content:
            content[name] = inner
        elif type(content[name]) is list:
            content[name].append(inner)
        else:
            content[name] = [content[name], inner]
    return content
