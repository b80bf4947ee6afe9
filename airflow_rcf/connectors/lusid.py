"""The dataflow's own book, as a source of records."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time

import polars as pl
from pydantic.alias_generators import to_camel

from airflow_rcf.connectors.contract import BookTables, Connector, Payload, ReadRequest
from airflow_rcf.expressions.dates import format_instants
from airflow_rcf.expressions.numbers import format_numbers
from airflow_rcf.formats.contract import LINE
from airflow_rcf.settings.errors import Stop, quoted
from airflow_rcf.settings.keys import setting

_TABLES = ("portfolios", "instruments", "holdings", "transactions")


class Lusid(Connector):
    """What the book holds. `path` is `portfolios`, `instruments`, `holdings` or `transactions`."""

    selected_by = ("scope", "portfolio_codes", "effective_at", "from_date", "to_date")

    scope: str | None = setting("By default, `default` for instruments, and all scopes for the rest.", None)
    portfolio_codes: list[str] = setting("By default, every portfolio.", [], also=("portfolioCode",))
    property_keys: list[str] = setting("Properties to add as fields. `Instrument/default/Isin` is one.", [])
    effective_at: datetime | None = setting("For holdings. By default, the end of the run date in UTC.", None)
    from_date: date | None = setting("The earliest transaction date.", None)
    to_date: date | None = setting("The latest transaction date.", None)

    def path_fault(self, path: str | None) -> str | None:
        return None if _table(path or "") in _TABLES else f'For a Lusid source, "path" is one of {quoted(_TABLES)}.'

    def reads_by_date(self, path: str) -> bool:
        is_at_run_date = _table(path) == "holdings" and self.effective_at is None
        return is_at_run_date or super().reads_by_date(path)

    def payloads(self, request: ReadRequest) -> Iterator[Payload]:
        assert request.book
        table = _table(request.path)
        rows = self._rows(request.book(), table, request.dates.run_date)
        rows = rows.with_columns(
            format_numbers(pl.selectors.decimal().as_expr()), format_instants(pl.selectors.datetime().as_expr())
        )
        rows = rows.rename(lambda name: name if "/" in name else to_camel(name))
        yield Payload(f"LUSID {table}", rows=[rows.with_row_index(LINE, 1)])

    def _rows(self, book: BookTables, table: str, run_date: date) -> pl.DataFrame:
        if table == "instruments":
            return book.instruments(self.scope or "default", self.property_keys)
        portfolios = book.portfolios(self.scope, self.property_keys if table == "portfolios" else [])
        if missing := sorted(set(self.portfolio_codes) - set(portfolios["code"])):
            raise Stop(f"The book has no portfolio {quoted(missing)} to read.")
        if self.portfolio_codes:
            portfolios = portfolios.filter(pl.col("code").is_in(self.portfolio_codes))
        if table == "holdings":
            at = self.effective_at or datetime.combine(run_date, time.max)
            instant = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
            return book.holdings(portfolios.with_columns(effective_at=instant), self.property_keys)
        if table == "transactions":
            is_wanted = (
                pl.col("transaction_date").dt.date().is_between(self.from_date or date.min, self.to_date or date.max)
            )
            return book.transactions(portfolios, self.property_keys).filter(is_wanted)
        return portfolios


def _table(path: str) -> str:
    return path.strip("/").lower()
