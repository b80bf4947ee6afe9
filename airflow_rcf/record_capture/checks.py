"""DQ checks and load controls' filters, as the conditions of a DQCheck and a Filter."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import PlainValidator

from airflow_rcf.expressions.syntax import Node, parse
from airflow_rcf.record_capture.section import Section
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.tokens import SAMPLE_TOKENS

Test = str | bool
"""A condition, or what it comes to for every row."""
_SKIPS = ("SkipWithMessage", "SkipSilently")


def _written(text: object) -> Node | None:
    if not isinstance(text, str):
        raise ValueError("this must be text")
    text = text.strip()
    return Node("written", text, (parse(SAMPLE_TOKENS.fill(text)),)) if text else None


WrittenCondition = Annotated[Node | None, PlainValidator(_written, json_schema_input_type=str)]
"""Its `text` is the condition as it was written."""


class Verdict(Section):
    """The result for rows that meet a condition."""

    label = "A logical expression"

    condition: WrittenCondition = setting("Empty means always.", None, published=True)
    result: Literal["Pass", "Fail", "SkipWithMessage", "SkipSilently"] = setting(
        "A skip ends the row's checks.", published=True
    )

    @property
    def holds(self) -> Test:
        return self.condition.text if self.condition else True


class Check(Section):
    """A DQ check, or one item of a load control's `Filter`."""

    label = "A check"

    name: str | None = setting("What messages call it.", None, published=True)
    message: str | None = setting("Said of a row that fails, or is skipped with a message.", None, published=True)
    logical_expressions: list[Verdict] = setting(
        "The first that holds gives the result. If none does, the row fails.", published=True, min_length=1
    )

    def check(self, validation: Validation) -> None:
        for before, verdict in zip(self.logical_expressions, self.logical_expressions[1:], strict=False):
            if before.condition is None:
                validation.warn(verdict.place(), "This is never reached: the empty condition above it always holds.")

    def gives(self, *results: str) -> Test:
        """Tries the conditions in their order, so that one may guard the next."""
        test: Test = "Fail" in results
        for verdict in reversed(self.logical_expressions):
            holds = verdict.holds
            test = either(holds, test) if verdict.result in results else both(negated(holds), test)
        return test

    @property
    def spares(self) -> Test:
        return self.gives("Pass", *_SKIPS)

    def skips(self) -> Iterator[tuple[Test, Test, str | None]]:
        """For each skip: the rows that get as far as it, why it takes them, and its message."""
        message = self.message or f"Skipped by {self.name or 'a check'}."
        for at, verdict in enumerate(self.logical_expressions):
            if verdict.result in _SKIPS:
                reached = both(*(negated(one.holds) for one in self.logical_expressions[:at]))
                yield reached, verdict.holds, message if verdict.result == "SkipWithMessage" else None


def negated(test: Test) -> Test:
    return not test if isinstance(test, bool) else f"not ({test})"


def both(*tests: Test) -> Test:
    return False if False in tests else _joined("and", tests) or True


def either(*tests: Test) -> Test:
    return True if True in tests else _joined("or", tests) or False


def _joined(word: str, tests: Sequence[Test]) -> str:
    open = [test for test in tests if isinstance(test, str)]
    return f" {word} ".join(f"({test})" for test in open) if open[1:] else "".join(open)


def failing_rules(checks: Sequence[Check]) -> list[dict[str, Any]]:
    rules = []
    for at, check in enumerate(checks):
        is_reached = both(*(earlier.gives("Pass", "Fail") for earlier in checks[:at]))
        if check.spares is not True and is_reached is not False:
            shown = next(iter(check.fields_read()), None)
            rule = {"name": check.name, "check": "Condition", "field": shown, "condition": _spelt(check.spares)}
            rules.append(rule | {"when": None if is_reached is True else is_reached, "message": check.message})
    return rules


def skipping_rules(checks: Sequence[Check], passed: Sequence[Check] = ()) -> list[dict[str, Any]]:
    """A row that failed an earlier check, or one of `passed`, is not skipped: it must still hold its portfolio back."""
    rules = []
    for at, check in enumerate(checks):
        for reached, why, message in check.skips():
            among = both(*(earlier.spares for earlier in (*passed, *checks[:at])), reached)
            if among is not False and why is not False:
                rules.append({"among": None if among is True else among, "when": _spelt(why), "message": message})
    return rules


def _spelt(test: Test) -> str:
    return test if isinstance(test, str) else str(test).lower()
