"""Running a command's async part."""

import asyncio
import signal
import sys
from collections.abc import Awaitable
from contextlib import suppress


def run_async(command: Awaitable[None]) -> None:
    """As `asyncio.run`, but the loop wakes for a Ctrl-C that reaches another thread."""

    async def awake_to_signals() -> None:
        if sys.platform != "win32":
            # Once a loop has a handler for any signal, it wakes for all of them.
            with suppress(RuntimeError):  # Only the main thread may set one.
                asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, lambda: None)
        await command

    asyncio.run(awake_to_signals())
