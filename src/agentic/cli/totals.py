"""What a job has done and spent so far, in words."""

from collections import deque
from time import monotonic

from agentic._text import counted
from agentic.runtime.metering import Ledger
from agentic.runtime.prices import has_prices
from agentic.usage import Spend

_RATE_SECONDS = 30  # Rows that a recording answered early on say little about those to come.
_BAR = 20


class Totals:
    """The counts of one run of the command. `size` is the whole input's, if that is known."""

    def __init__(self, size: int | None, skipped: int, trial: int | None) -> None:
        self.ledger: Ledger = Ledger()
        self.done = self.failed = 0
        self._size, self._skipped = size, skipped
        self._due = None if size is None else size - skipped
        self._goal = min(filter(None, (self._due, trial)), default=None)
        self._began = monotonic()
        self._marks = deque([(self._began, 0)])

    @property
    def left(self) -> int | None:
        """The rows that have not been run."""
        return None if self._due is None else self._due - self.done

    def bar(self, width: int) -> str:
        """One line, with the bar itself left out if `width` has no room for it."""
        now, marks, goal = monotonic(), self._marks, self._goal
        marks.append((now, self.done))
        while len(marks) > 2 and now - marks[1][0] > _RATE_SECONDS and marks[1][1] < self.done:
            marks.popleft()
        rate = (self.done - marks[0][1]) / max(now - marks[0][0], 1e-3)
        parts = [f"{self.done:,}/{goal:,}" if goal else counted(self.done, "row")]
        if self.failed:
            parts.append(f"{self.failed:,} failed")
        if rate:
            parts.append(f"{rate:,.1f} rows/s" if rate >= 1 else f"{60 * rate:.1f} rows/min")
        if (spend := self.ledger.total).calls:
            parts.append(_dollars(spend) if spend.cost else counted(spend.usage.tokens, "token"))
        if goal and rate:
            parts.append(f"{_duration((goal - self.done) / rate)} left")
        text = "  ".join(parts)
        if not goal or len(text) + _BAR + 3 > width:
            return text
        return f"[{'#' * (_BAR * self.done // goal):-<{_BAR}}] {text}"

    def summary(self) -> str:
        """The rows, and what they spent."""
        rows = [f"Ran {counted(self.done, 'row')} in {_duration(monotonic() - self._began)}"]
        rows.append(f"{self.failed:,} failed")
        if self._skipped:
            rows.append(f"{self._skipped:,} skipped as finished")
        if self.left:
            rows.append(f"{self.left:,} left")
        spend = self.ledger.total
        return ", ".join(rows) + (f". {_spent(spend)}." if spend.calls else ".")

    def estimate(self, jobs: int | None) -> str:
        """What every row would take, were they like these, and with `jobs` at once, how long."""
        spend, rows = self.ledger.total, self._size or 1000
        whole = f"all {counted(rows, 'row')}" if self._size else f"each {rows:,} rows"
        if spend.calls and spend.calls == spend.replayed:
            return f"The recording answered every call, so there is no estimate for {whole}."
        scale = rows / self.done
        parts: list[str] = []
        if spend.calls:  # A replayed call is taken to cost what the others did.
            paid = scale * spend.calls / (spend.calls - spend.replayed)
            parts.append(counted(round(spend.calls * scale), "call"))
            parts += counted(round(spend.usage.tokens * paid), "token"), _dollars(spend, paid)
        if jobs:
            seconds = (monotonic() - self._began) * scale * min(self.done, jobs) / min(rows, jobs)
            parts.append(f"{_duration(seconds)} with --jobs {jobs}")
        return f"Estimate for {whole}: {', '.join(parts) or 'no calls'}."


def _spent(spend: Spend) -> str:
    replayed = f" ({spend.replayed:,} replayed)" if spend.replayed else ""
    tokens = counted(spend.usage.tokens, "token")
    return f"{counted(spend.calls, 'call')}{replayed}, {tokens}, {_dollars(spend)}"


def _dollars(spend: Spend, scale: float = 1) -> str:
    if spend.cost is None:
        return "cost unknown" if has_prices() else "cost unknown without the `prices` extra"
    cost = float(spend.cost) * scale
    return f"${cost:,.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def _duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if minutes else f"{rest} s"
    return f"{minutes // 60:,} h {minutes % 60} min"
