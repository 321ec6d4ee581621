"""A line at the foot of the terminal, which whatever else is written goes above."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO, cast

from agentic.cli.options import RuntimeOptions
from agentic.flow.agentic import Erased
from agentic.flow.nodes import WaitFor
from agentic.runtime.plan import plan_of

_REDRAW_SECONDS = 0.2
_ERASE = "\r\x1b[K"


def choose_bar(flows: Iterable[Erased], options: RuntimeOptions) -> tuple[bool, RuntimeOptions]:
    """Whether a job has a bar, and `options` without the default progress report if it has."""
    can_redraw = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    asks = any(isinstance(s, WaitFor) for flow in flows for s in plan_of(flow).effects.values())
    if asks or not can_redraw or options.progress is False:
        return False, options
    return True, options._replace(progress=bool(options.progress))


class ProgressBar:
    """Stands in for stderr, and redraws what `text` gives for the terminal's width."""

    def __init__(self, text: Callable[[int], str]) -> None:
        self._text, self._terminal = text, sys.stderr
        self._lock = threading.RLock()  # Acts print from their threads.
        self._is_drawn = self._is_mid_line = False

    @contextmanager
    def shown(self) -> Generator[None]:
        """Keep the bar up to date during the block."""
        stream = cast(TextIO, self)  # `__getattr__` supplies the rest.
        try:
            with redirect_stderr(stream), redirect_stdout(stream):
                self._redraw()
                yield
        finally:
            self._timer.cancel()
            self.erase()

    def erase(self) -> None:
        """Take the bar away until it is next drawn."""
        with self._lock:
            if self._is_drawn:
                self._is_drawn = False
                self._terminal.write(_ERASE)
                self._terminal.flush()

    def write(self, text: str) -> int:
        with self._lock:
            self.erase()
            written = self._terminal.write(text)
            self._is_mid_line = not text.endswith("\n") if text else self._is_mid_line
            return written

    def __getattr__(self, name: str) -> object:
        return getattr(self._terminal, name)

    def _redraw(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._redraw)
        with self._lock, suppress(OSError):  # The job outlives a terminal that has gone.
            if not self._is_mid_line:
                # A line that wrapped couldn't be erased.
                width = (os.get_terminal_size(self._terminal.fileno()).columns or 80) - 1
                self._terminal.write(_ERASE + self._text(width)[:width])
                self._terminal.flush()
                self._is_drawn = True
