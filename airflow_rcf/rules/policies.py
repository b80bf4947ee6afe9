"""The settings with which a definition tells the rules what is meant."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from airflow_rcf.books.model import Mode
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings


class ResendPolicy(Settings):
    on_resend: Literal["Cancel", "Keep"] | None = setting(
        "What to do with what a resent file has dropped. By default, its portfolio is held.", None
    )


class TransactionPolicy(ResendPolicy):
    ids_unique_in: Literal["Dataflow", "Portfolio"] | None = setting(
        "An id that comes for a second portfolio is moved there, or booked in both. By default, it is held.", None
    )


class HoldingPolicy(ResendPolicy):
    mode: Mode = setting("`Set` zeroes every holding that is not listed. `Adjust` sets only those that are.")
    zeroes: Literal["All", "Own"] = setting("With `Own`, a Set zeroes only what this dataflow wrote.", "All")
    stated_at: Literal["Open", "Close"] | None = setting(
        "Whether a date alone means 00:00 UTC, before the day's trades, or the day's last second.", None
    )
    aggregate_duplicates_by_instrument: bool = setting("Add a holding's rows up into one lot.", False)
    max_zeroed_percent: Decimal | None = setting(
        "The share of a portfolio's holdings that a Set may zero. By default, 20%, or any four.", None, ge=0, le=100
    )


class QuotePolicy(Settings):
    max_move_percent: Literal["Off"] | Annotated[Decimal, Field(gt=0)] | None = setting(
        "How far a price may move from the one before, or `Off`. By default, less than a factor of 5.", None
    )
