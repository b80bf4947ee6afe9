"""The grammar of conditions, formulas and left-to-right arithmetic. Parsing touches no data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any

from pydantic import PlainValidator

from airflow_rcf.settings.errors import suggest
from airflow_rcf.settings.names import ReadsFields

_GRAMMAR = r"""
?formula: either | _IF either _THEN formula _ELSE formula -> if
?either: both | either _OR both -> or
?both: negation | both _AND negation -> and
?negation: test | NOT negation -> not
?test: sum | postfix | sum COMPARE sum -> compare
?postfix: sum [NOT] _EXISTS -> exists
    | sum [NOT] AFFIX sum -> affix
    | sum [NOT] _IN list -> in
    | sum [NOT] IN_MAP NAME -> in_map
list: "(" item ("," item)* ")" | item ("," item)*
?item: literal | field | "-" NUMBER -> negative_number
?sum: product | sum (PLUS | MINUS) product -> operation
?product: signed | product (TIMES | OVER) signed -> operation
?signed: power | "-" signed -> negate
?power: atom | atom POWER signed -> operation
?atom: literal | field | "(" formula ")"
    | NAME "(" formula ("," formula)* ")" -> call
    | NAME "(" formula ":" pair ("," pair)* ")" -> keyed_call
pair: item "=" sum
?literal: NUMBER -> number | STRING -> text | DATE -> date | BOOLEAN -> boolean
field: NAME | BRACKETED

?maths: operand | maths (PLUS | MINUS | TIMES | OVER) operand -> strict_operation
?operand: NUMBER -> number | "-" NUMBER -> negative_number | field | "(" maths ")" | "-" field -> strict_negate

COMPARE.2: /(eq|neq|gte|gt|lte|lt)\b/i | "==" | "!=" | "<>" | ">=" | "<=" | ">" | "<"
AFFIX.2: /(startswith|endswith|contains)\b/i
IN_MAP.3: /inmap(keys|values)\b/i
BOOLEAN.2: /(true|false)\b(?!\.)/i
NOT.2: /not\b(?!\.)/i
_IF.2: /if\b(?!\.)/i
_THEN.2: /then\b/i
_ELSE.2: /else\b/i
_AND.2: /and\b/i | "&&"
_OR.2: /or\b/i | "||"
_IN.2: /in\b/i
_EXISTS.2: /exists\b/i
PLUS: "+"
MINUS: "-"
TIMES: "*"
OVER: "/"
POWER: "^"
DATE.3: /\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?/
NUMBER: /(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?/
STRING: /'([^']|'')*'|"([^"]|"")*"/
NAME: /[^\W\d]\w*(\.\w+)*(\[[^\]]+\])?/
BRACKETED: /\[[^\]]+\]/
%ignore /\s+/
"""
_SYMBOLS = {"==": "eq", "!=": "neq", "<>": "neq", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_MANY = 1000
_FUNCTIONS = {
    "concat": (1, _MANY),
    "coalesce": (1, _MANY),
    "average": (1, _MANY),
    "round": (1, 2),
    **dict.fromkeys(("abs", "toNumber", "toString", "toUpper", "toLower", "trim"), (1, 1)),
}
_KEYED_FUNCTIONS = ("map", "replace")
_DEEPEST = 150
LITERALS = ("number", "text", "date", "boolean")
TESTS = ("or", "and", "not", "compare", "exists", "affix", "in", "in_map")


@dataclass(frozen=True)
class Node(ReadsFields):
    kind: str
    text: str = ""
    """A literal, a name or an operator."""
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def fields_read(self) -> list[str]:
        return [node.text for node in self.walk() if node.kind == "field"]

    def maps_read(self) -> list[str]:
        return [node.text for node in self.walk() if node.kind == "map_name"]


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", start=["formula", "maths"])


@lru_cache(4096)
def parse(text: str, start: str = "formula") -> Node:
    from lark import UnexpectedInput

    try:
        return _node(_parser().parse(text, start=start), 0)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            raise ValueError(f"{text} ends too soon") from None
        rest = text[error.pos_in_stream or 0 :][:20]
        raise ValueError(f"{text} cannot be read from: {rest} (a field name with spaces goes in [brackets])") from None


def _node(tree: Any, depth: int) -> Node:
    if depth > _DEEPEST:
        raise ValueError(f"this has over {_DEEPEST} levels or terms in a row; use `in`, or several value sources")
    kind = str(tree.data)
    children = tuple(_node(child, depth + 1) for child in tree.children if hasattr(child, "data"))
    words = [str(child) for child in tree.children if isinstance(child, str)]
    if kind in ("exists", "affix", "in", "in_map") and words[:1] and words[0].lower() == "not":
        return Node("not", "", (_build(kind, words[1:], children),))
    return _build(kind, words, children)


def _build(kind: str, words: list[str], children: tuple[Node, ...]) -> Node:
    word = words[0] if words else ""
    match kind:
        case "text":
            return Node(kind, word[1:-1].replace(word[0] * 2, word[0]))
        case "field":
            return Node(kind, word[1:-1] if word.startswith("[") else word)
        case "negative_number":
            return Node("number", f"-{word}")
        case "negate" if children[0].kind == "number" and children[0].text[0] != "-":
            return Node("number", f"-{children[0].text}")
        case "negate" | "strict_negate":
            return Node(kind.replace("negate", "operation"), "*", (*children, Node("number", "-1")))
        case "in":
            return Node(kind, "", (children[0], *children[1].children))
        case "in_map":
            return Node(kind, word.lower(), (*children, Node("map_name", words[1])))
        case "call" | "keyed_call":
            _check_call(kind, word, children)
    return Node(kind, word if kind in ("number", "date") else _SYMBOLS.get(word, word.lower()), children)


def _check_call(kind: str, name: str, arguments: tuple[Node, ...]) -> None:
    arities = {function.lower(): arity for function, arity in _FUNCTIONS.items()}
    if name.lower() in _KEYED_FUNCTIONS:
        if kind != "keyed_call":
            raise ValueError(f"write {name} with a colon, as in {name}(Side: 'B'='Buy')")
        for key in (pair.children[0] for pair in arguments[1:]):
            if key.kind == "field" and (name.lower(), key.text.lower()) != ("map", "default"):
                raise ValueError(f"the key {key.text} of {name} needs quotes")
    elif name.lower() not in arities:
        raise ValueError(f'there is no function "{name}".{suggest(name, [*_FUNCTIONS, *_KEYED_FUNCTIONS])}')
    elif kind == "keyed_call" or not arities[name.lower()][0] <= len(arguments) <= arities[name.lower()][1]:
        raise ValueError(f"{name} is given the wrong arguments")
    elif (
        name.lower() == "round"
        and arguments[1:]
        and not (arguments[1].kind == "number" and arguments[1].text.isdigit())
    ):
        raise ValueError("round takes a whole number of places")


def _parsed(start: str) -> PlainValidator:
    def validate(text: object) -> Node:
        if not isinstance(text, str | int | bool):
            raise ValueError("this must be text")
        return _without_default_keys(parse(str(text).strip() or "true", start))

    return PlainValidator(validate, json_schema_input_type=str)


def _without_default_keys(node: Node) -> Node:
    """In `map(x: default=0)` the word is a keyword, not a field."""
    if node.kind == "pair" and node.children[0].kind == "field":
        return Node("default", "", (_without_default_keys(node.children[1]),))
    return Node(node.kind, node.text, tuple(map(_without_default_keys, node.children)))


Formula = Annotated[Node, _parsed("formula")]
Condition = Formula
Maths = Annotated[Node, _parsed("maths")]
