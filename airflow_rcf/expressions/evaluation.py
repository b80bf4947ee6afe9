"""Works out a parsed condition or formula over a batch of records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import polars as pl

from airflow_rcf.expressions import periods
from airflow_rcf.expressions.arithmetic import calculate
from airflow_rcf.expressions.comparisons import Truth, equals, has_affix, is_any_of, is_true, orders
from airflow_rcf.expressions.errors import Errors, complain, first_of, repeat
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.expressions.maps import Lookup, positions
from airflow_rcf.expressions.numbers import NUMBER, TOO_LARGE, plain_number
from airflow_rcf.expressions.syntax import LITERALS, TESTS, Node
from airflow_rcf.expressions.values import Value, choose, first_filled, join
from airflow_rcf.settings.names import fold

_TEXT_FUNCTIONS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "toupper": lambda text: text.str.to_uppercase(),
    "tolower": lambda text: text.str.to_lowercase(),
    "trim": lambda text: text.str.strip_chars(),
}


@dataclass
class Evaluator:
    fields: Fields
    maps: Mapping[str, Lookup] = field(default_factory=dict)
    """By folded name."""
    warn: Callable[[Errors], None] = lambda messages: None
    _in_use: pl.Series | None = None
    """The rows that took the branch being worked out. Only they are warned."""

    def test(self, node: Node | None) -> Truth:
        """No condition at all holds for every record."""
        if node is None:
            return Truth(self.fields.flags(True))
        left, *rest = node.children or (node,)
        match node.kind:
            case "or":
                return self.test(left).or_else(self.test(rest[0]))
            case "and":
                return self.test(left).and_also(self.test(rest[0]))
            case "not":
                return self.test(left).negated()
            case "exists":
                value = self.value(left)
                return Truth.of(~value.is_empty, value.errors)
            case "affix":
                return has_affix(self.value(left), node.text, self.value(rest[0]))
            case "in":
                return self._is_among(left, rest)
            case "in_map":
                value, lookup = self.value(left), self.maps[fold(rest[0].text)]
                results = lookup.results.drop_nulls().unique()
                at = lookup.positions(value) if node.text == "inmapkeys" else positions(value.text, results)
                return Truth.of(at.is_not_null(), value.errors)
            case "compare" if node.text in ("eq", "neq"):
                equal = self._is_among(rest[0], [left]) if left.kind in LITERALS else self._is_among(left, rest)
                return equal if node.text == "eq" else equal.negated()
            case "compare":
                return orders(self.value(left), node.text, self.value(rest[0]))
        return is_true(self.value(node))

    def value(self, node: Node) -> Value:
        match node.kind:
            case "field":
                return self.fields[node.text]
            case "number":
                numbers = Value(repeat(plain_number(node.text), len(self.fields), NUMBER), name=node.text)
                return numbers.failing(complain(numbers.is_empty, f"{node.text} {TOO_LARGE}."))
            case "strict_operation":
                left, right = map(self.value, node.children)
                return calculate(left, node.text, right)
            case "operation":
                left, right = map(self.value, node.children)
                return periods.where_dated(left, node.text, right, self._calculate(left, node.text, right))
            case "if":
                truth = self.test(node.children[0])
                yes, no = self.within(truth.holds), self.within(truth.fails)
                branches = [(truth.holds, yes.value(node.children[1]))]
                return choose(branches, no.value(node.children[2])).failing(truth.errors)
            case "call":
                return self._call(node)
            case "keyed_call":
                return self._map(node) if node.text == "map" else self._replace(node)
            case kind if kind in TESTS:
                truth = self.test(node)
                return Value(truth.holds.cast(pl.String)).failing(truth.errors)
        return self.fields.constant(node.text)

    def within(self, rows: pl.Series) -> "Evaluator":
        return replace(self, _in_use=rows if self._in_use is None else self._in_use & rows)

    def _is_among(self, subject: Node, items: list[Node]) -> Truth:
        value = self.value(subject)
        others = (equals(value, self.value(item)) for item in items if item.kind not in LITERALS)
        literals = [item for item in items if item.kind in LITERALS]
        return reduce(Truth.or_else, [is_any_of(value, literals), *others] if literals else others)

    def _calculate(self, left: Value, symbol: str, right: Value) -> Value:
        """In LUSID's formulas an empty value counts as 0, and dividing by 0 gives 0."""
        left, right = (replace(side.number, data=side.number.data.fill_null(0)) for side in (left, right))
        errors = first_of(left.errors, right.errors)
        if symbol == "/" and (by_zero := right.data == 0).any():
            warned = by_zero if errors is None else by_zero & errors.is_null()
            warned = warned if self._in_use is None else warned & self._in_use
            self.warn(complain(warned, f"{left.name} is divided by zero, which gives 0 in a formula."))
            zero, one = (pl.Series([n], dtype=NUMBER) for n in (0, 1))
            left = replace(left, data=left.data.zip_with(~by_zero, zero))
            right = replace(right, data=right.data.zip_with(~by_zero, one))
        return calculate(left, symbol, right).failing(errors)

    def _call(self, node: Node) -> Value:
        first, *rest = values = [self.value(child) for child in node.children]
        match node.text:
            case "concat":
                return join(values, "")
            case "coalesce":
                return first_filled(values)
            case "average":
                total = reduce(lambda a, b: self._calculate(a, "+", b), rest, first)
                count = pl.select(pl.sum_horizontal(pl.lit(~value.is_empty) for value in values)).to_series()
                return calculate(total, "/", Value(count.replace(0, None).cast(NUMBER)))
            case "tonumber":
                return first.number
            case "tostring":
                return replace(first, data=first.text, parsed_number=first.known_numbers)
            case "abs":
                return replace(first.number, data=first.number.data.abs())
            case "round":
                places = min(int(node.children[1].text), 18) if rest else 0
                return replace(first.number, data=first.number.data.round(places, "half_away_from_zero"))
        return replace(first.with_text(_TEXT_FUNCTIONS[node.text](first.text)), parsed_number=first.known_numbers)

    def _map(self, node: Node) -> Value:
        subject, *pairs = node.children
        value, otherwise, branches = self.value(subject), self.fields.constant(None), []
        for pair in pairs:
            if pair.kind == "default":
                otherwise = self.value(pair.children[0])
            else:
                key = pair.children[0]
                test = is_any_of(value, [Node("text", key.text)]).holds
                if key.kind == "number":
                    test = (value.number.data == self.value(key).data).fill_null(False)
                branches.append((test, self.value(pair.children[1])))
        return choose(branches, otherwise).failing(value.errors)

    def _replace(self, node: Node) -> Value:
        subject, *pairs = node.children
        value = self.value(subject)
        for old, new in (pair.children for pair in pairs):
            swapped = self.value(new)
            text = pl.lit(value.text).str.replace_all(old.text, pl.lit(swapped.text).fill_null(""), literal=True)
            value = value.with_text(pl.select(text).to_series()).failing(swapped.errors)
        return value
