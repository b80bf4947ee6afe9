"""The nested sequences of an ISO 15022 message, which `:16R:` opens and `:16S:` closes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_rcf.formats.swift.messages import Damaged, Message

DEEPEST = 20
_QUALIFIED = re.compile(r":([A-Z0-9]{4})//?")


class Item(NamedTuple):
    tag: str
    qualifier: str
    text: str


@dataclass(eq=False)
class Sequence:
    name: str
    line: int
    items: list[Item] = field(default_factory=list)
    children: list["Sequence"] = field(default_factory=list)

    def named(self, *names: str) -> Iterator["Sequence"]:
        """The sequences within this one that have these names, at any depth."""
        for child in self.children:
            if child.name in names:
                yield child
            yield from child.named(*names)

    def raw(self, prefix: str = "", without: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
        """Every value, under a name such as `SUBBAL/93B:AGGR`."""
        for tag, qualifier, text in self.items:
            yield f"{prefix}{tag}:{qualifier}" if qualifier else prefix + tag, text
        for child in self.children:
            if child.name not in without:
                yield from child.raw(f"{prefix}{child.name}/", without)


def tree(message: Message) -> Sequence:
    stack = [Sequence("", message.line)]
    for name, text, line in message.tags:
        if name == "16R":
            opened = Sequence(text.strip(), line)
            stack[-1].children.append(opened)
            stack.append(opened)
            if len(stack) > DEEPEST:
                raise Damaged(f"The message's sequences are nested over {DEEPEST} deep.")
        elif name == "16S":
            if not stack[1:] or stack[-1].name != text.strip():
                open_one = f"{stack[-1].name[:20]} of line {stack[-1].line}" if stack[1:] else "none"
                raise Damaged(f'Line {line} closes the sequence "{text[:20]}", and the one that is open is {open_one}.')
            stack.pop()
        elif qualified := _QUALIFIED.match(text):
            stack[-1].items.append(Item(name, qualified[1], text[qualified.end() :]))
        else:
            stack[-1].items.append(Item(name, "", text))
    if stack[1:]:
        raise Damaged(f"The sequence {stack[-1].name[:20]} of line {stack[-1].line} is never closed.")
    return stack[0]
