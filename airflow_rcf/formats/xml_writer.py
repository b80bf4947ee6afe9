"""Records as XML."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, BinaryIO

import polars as pl
from pydantic import Field

from airflow_rcf.expressions.errors import Errors, complain, first_of
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.formats.contract import Writer
from airflow_rcf.formats.text import write_lines
from airflow_rcf.settings.keys import setting

_FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_LETTERS = r"A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0388-\u1fff\u3041-\ud7ff"
_Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$")]


class XmlWriter(Writer):
    """An element for each record, holding an element for each field that is not empty."""

    label = "Xml"
    suffix = ".xml"

    root_element: _Name = setting("The name of the outermost element.", "Records")
    record_element: _Name = setting("The name of each record's element.", "Record")
    pretty_print: bool = setting("Put each field on a line of its own.", False)

    def objections(self, records: Fields, names: Sequence[str]) -> Errors:
        why = "holds a control character, which XML cannot."
        return first_of(*(complain(records[name].text.str.contains(_FORBIDDEN), f"{name} {why}") for name in names))

    def write(self, batches: Iterable[Fields], names: Sequence[str], out: BinaryIO) -> None:
        before_field, before_end = ("\n    ", "\n  ") if self.pretty_print else ("", "")
        out.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<{self.root_element}>\n'.encode())
        for records in batches:
            fields = [
                f"{before_field}<{tag}>" + pl.lit(records[name].text.str.replace_many(_ESCAPES)) + f"</{tag}>"
                for name, tag in zip(names, _element_names(names), strict=True)
            ]
            opening = pl.repeat(f"  <{self.record_element}>", len(records))
            closing = pl.lit(f"{before_end}</{self.record_element}>")
            write_lines(pl.concat_str(opening, *fields, closing, ignore_nulls=True), out)
        out.write(f"</{self.root_element}>\n".encode())


def _element_names(names: Sequence[str]) -> list[str]:
    """What a name cannot hold becomes `_`."""
    tags: list[str] = []
    for name in names:
        tag = re.sub(f"[^{_LETTERS}0-9.-]+|^(?=[0-9.-]|$)", "_", name)
        while tag in tags:
            tag += "_"
        tags.append(tag)
    return tags
