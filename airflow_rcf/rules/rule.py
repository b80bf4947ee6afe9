"""A rule that holds changes back until someone approves them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from airflow_rcf.books.model import MESSAGE
from airflow_rcf.plans.plan import Plan

Finder = Callable[[Any, Any], pl.DataFrame | None]
"""Given a plan and the sink's policy, gives the keys to hold, each with a `MESSAGE`."""


@dataclass(frozen=True)
class Rule:
    would: str
    """What the plan would do, for the manual."""
    setting: str
    """How to say that it is meant."""
    find: Finder


def rule(would: str, setting: str = "") -> Callable[[Finder], Rule]:
    return lambda find: Rule(would, setting, find)


def findings(rules: Iterable[Rule], plan: Plan, policy: object) -> list[pl.DataFrame]:
    """What each rule objects to. A forced run asks none."""
    found = [] if plan.ctx.options.force else [one.find(plan, policy) for one in rules]
    return [rows.select(*plan.unit, MESSAGE) for rows in found if rows is not None and rows.height]


def because(rows: pl.DataFrame, text: str, *values: str | pl.Expr) -> pl.DataFrame:
    """The rows with a `MESSAGE`, in which each `{}` is filled from a column."""
    filled = (pl.col(one) if isinstance(one, str) else one for one in values)
    message = pl.format(text, *(one.cast(pl.String).fill_null("?") for one in filled)) if values else pl.lit(text)
    return rows.with_columns(message.alias(MESSAGE))
