"""When an HTTP call is made again, and after how long. LUSID and every other API share this policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, TypeVar

from airflow_rcf.settings.errors import Transient

if TYPE_CHECKING:
    from tenacity import RetryCallState

Result = TypeVar("Result")

_LONGEST_BACK_OFF = 120
_LONGEST_RETRY_AFTER = 600
"""A longer wait is left to Airflow's retry, which holds no worker."""


class CallFailed(Transient):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Busy(CallFailed):
    """The call was not carried out, and may be made again."""


class Unanswered(CallFailed):
    """The call may or may not have been carried out."""


def failure_of(status: int, headers: Mapping[str, str], message: str) -> CallFailed | None:
    """None for a status that a retry cannot change."""
    if status in (423, 429):
        return Busy(message, _retry_after(headers))
    if status == 408 or status >= 500:
        return Unanswered(message, _retry_after(headers))
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header gives either seconds or a date."""
    asked = headers.get("retry-after", "")
    if asked.isdecimal():
        return float(asked)
    try:
        return max(0, (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int
    first_wait: float
    """In seconds. The wait doubles each time. Up to this much is added at random, to spread parallel calls out."""

    def run(self, attempt: Callable[[], Result], retry_on: type[CallFailed] = CallFailed) -> Result:
        """Call `attempt` until it succeeds. Raises its last failure."""
        import tenacity

        back_off = tenacity.wait_exponential(self.first_wait, _LONGEST_BACK_OFF)
        jitter = tenacity.wait_random(0, self.first_wait)

        def wait(state: "RetryCallState") -> float:
            failure = state.outcome.exception() if state.outcome else None
            if isinstance(failure, CallFailed) and failure.retry_after is not None:
                return failure.retry_after
            return back_off(state) + jitter(state)

        def is_worth_retrying(error: BaseException) -> bool:
            return isinstance(error, retry_on) and (error.retry_after or 0) <= _LONGEST_RETRY_AFTER

        retry, stop = tenacity.retry_if_exception(is_worth_retrying), tenacity.stop_after_attempt(self.attempts)
        return tenacity.Retrying(retry=retry, stop=stop, wait=wait, reraise=True)(attempt)
