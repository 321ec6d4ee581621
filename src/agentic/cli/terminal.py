"""Answering a `wait_for` step at the terminal."""

import asyncio
import os
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress

import click

from agentic.cli.console import json_text, safe_lines
from agentic.cli.values import parse_answer
from agentic.errors import ConfigError, DecodeError
from agentic.runtime.seam import Wait


class Person:
    """Whoever is at the terminal. They are asked one question at a time."""

    def __init__(self, keyboard: int) -> None:
        self._keyboard = keyboard
        self._turn = asyncio.Lock()
        self._reading: Future[bytes] | None = None

    async def answer(self, wait: Wait) -> object:
        """Show the wait's input and question, and ask until the answer fits its type."""
        form = wait.answer.form
        hint = "y/n" if form is bool else wait.answer.name
        async with self._turn:
            click.echo(f"\n{wait.at}\n{json_text(wait.shown.data, indent=2)}", err=True)
            while True:
                typed = await self._line(safe_lines(f"{wait.question} [{hint}] "))
                try:
                    return parse_answer(form, typed)
                except DecodeError as error:
                    click.echo(safe_lines(str(error)), err=True)

    async def _line(self, prompt: str) -> str:
        # What was typed before the question appeared, or for one that timed out, is no answer.
        if sys.platform != "win32":
            import termios

            termios.tcflush(self._keyboard, termios.TCIFLUSH)
        if self._reading is None or self._reading.done():
            self._reading = _read_line(self._keyboard)
        click.echo(prompt, nl=False, err=True)
        typed = await asyncio.wrap_future(self._reading)
        if not typed:
            raise ConfigError("the terminal's input ended before the question was answered")
        return typed.decode(os.device_encoding(self._keyboard) or "utf-8", "replace").strip()


def person_at_terminal() -> Person | None:
    """Whoever sees stderr, if that is a terminal. Stdin may be busy with the flow's input."""
    if sys.stderr.isatty():
        with suppress(OSError):
            return Person(os.open("CONIN$" if sys.platform == "win32" else "/dev/tty", os.O_RDONLY))
    return None


def _read_line(keyboard: int) -> Future[bytes]:
    """Read in a daemon thread, since a timeout or Ctrl-C must not wait for the Enter key."""
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(os.read(keyboard, 65536))
        except OSError as error:
            line.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return line
