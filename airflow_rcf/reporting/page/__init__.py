"""A run's report as one HTML page that needs nothing from outside. Airflow's tab and `rcf report` share it."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment, StrictUndefined, Template

from airflow_rcf.records.ids import RECORD_IDS
from airflow_rcf.reporting.page.diagram import draw
from airflow_rcf.reporting.portfolios import portfolios_of
from airflow_rcf.reporting.reasons import HEADINGS, by_reason, searched_problems
from airflow_rcf.reporting.report import Report
from airflow_rcf.reporting.wording import change_lines, changes_heading, how_to_approve, origin
from airflow_rcf.settings.errors import plural
from airflow_rcf.store.base import Store

_EXAMPLES, _LISTED, _LONGEST_TEXT = 100, 2_000, 1_000


def report_page(report: Report, store: Store, search: str, download: str, run_id: str | None = None) -> str:
    """`download` is the address of the failed records. With a `run_id`, a server answers the search box."""
    problems = searched_problems(report, store, search)
    problems = problems.with_columns(pl.col("message", "cells").str.head(_LONGEST_TEXT))
    failed = report.problems(store).filter(pl.col("outcome") == "failed")
    counts = (
        failed.group_by("processor", source=RECORD_IDS.step_of(pl.col("id"))).agg(pl.col("id").n_unique()).collect()
    )
    failures = {(name, source): count for name, source, count in counts.iter_rows()}
    # A file has no server to search the rest, so it lists more.
    reasons = by_reason(problems, _EXAMPLES if run_id or problems.height > _LISTED else _LISTED)
    portfolios = portfolios_of(report, store)
    return _render(
        report=report,
        headline=_headline(report, len(portfolios.held)),
        origin=origin(report),
        how_to_approve=how_to_approve(report),
        changes_heading=changes_heading(report),
        changes=change_lines(report),
        diagram=draw(report.steps, failures),
        portfolios=portfolios,
        reasons=reasons,
        is_all_listed=all(len(reason.examples) == reason.count for reason in reasons),
        headings=HEADINGS,
        search=search,
        download=download,
        run_id=run_id,
    )


def notice_page(notice: str) -> str:
    return _render(report=None, headline=notice)


def _headline(report: Report, held: int) -> str:
    if report.kind not in ("load", "replay"):
        return "" if report.errors else report.message
    counts = report.counts
    parts = [
        f"{counts['loaded']:,} of {plural(counts['read'], 'record')} {'would load' if report.is_dry else 'loaded'}"
    ]
    parts += [f"{counts[name]:,} {name}" for name in ("failed", "pending", "skipped") if counts[name]]
    return ", ".join(parts) + (f"; {plural(held, 'portfolio')} held back." if held else ".")


def _render(**values: Any) -> str:
    return _template().render(**values)


@cache
def _template() -> Template:
    html, style, script = (
        files(__name__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["grouped"] = "{:,}".format
    # The browser runs and applies these two and nothing else, whatever a cell may hold.
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'".format(*hashes)
    return environment.from_string(html, {"style": style, "script": script, "policy": policy})
