"""The command as a process of its own, with a terminal and with signals."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

pty = pytest.importorskip("pty", reason="these need a POSIX terminal")

PROJECT = Path(__file__).with_name("cli_project.py")
# The child takes the terminal on its stderr as its own, as it would have from a shell.
LAUNCH = (
    "import fcntl, signal, termios; fcntl.ioctl(2, termios.TIOCSCTTY, 0);"
    "signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from agentic.cli import main; main()"
)


class Terminal:
    def __init__(self, stack, flow, stdin, *options):
        self._keys, theirs = pty.openpty()
        stack.callback(os.close, self._keys)
        self.screen = ""
        self.process = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-c", LAUNCH, "run", f"{PROJECT}:{flow}", "--input=-", *options],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=theirs,
                start_new_session=True,
                text=True,
            )
        )
        stack.callback(self.process.kill)
        os.close(theirs)
        self.process.stdin.write(stdin)
        self.process.stdin.close()

    def until(self, text):
        """What appears up to `text`."""
        while text not in self.screen:
            self.screen += os.read(self._keys, 4096).decode(errors="replace")
        seen, self.screen = self.screen.split(text, 1)
        return seen

    def answer(self, prompt, keys):
        seen = self.until(prompt)
        os.write(self._keys, keys.encode())
        return seen

    def result(self):
        return json.loads(self.process.stdout.read())


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda *arguments: Terminal(stack, *arguments)


def test_waits_are_asked_one_at_a_time_and_keys_typed_ahead_answer_nothing(start):
    terminal = start("approving", "[5, 500]")
    first = terminal.answer("Refund this much? [y/n] ", "y\ny\n")
    assert "\n5\r" in first and "waiting" in first  # Progress is on, as stderr is a terminal.
    assert "\n500\r" in terminal.answer("[y/n] ", "\n")
    terminal.answer("[y/n] ", "No\n")
    assert terminal.result() == [True, False]


def test_an_answer_is_asked_for_again_until_it_fits(start):
    terminal = start("amending", "null", "--no-progress")
    terminal.answer("[Order] ", '{"item": "pen"}\n')
    assert "count" in terminal.answer("[Order] ", '{"item": "pen", "count": 2}\n')
    terminal.answer("Why? [str] ", "42\n")
    assert terminal.result() == [{"item": "pen", "count": 2, "due": "2030-01-01"}, "42"]


def test_a_question_that_timed_out_leaves_the_keyboard_to_the_next(start):
    terminal = start("hurried", "null")
    terminal.answer("Slow? [y/n] ", "y\n")
    assert terminal.result() is True


@pytest.mark.parametrize(("key", "message"), [("\x03", "Aborted"), ("\x04", "input ended")])
def test_ctrl_c_and_ctrl_d_end_a_wait_without_an_answer(start, key, message):
    terminal = start("approving", "[5]")
    terminal.answer("[y/n] ", key)
    assert "Traceback" not in terminal.until(message)
    assert terminal.process.wait() == 1


def test_an_interrupted_batch_prints_the_lines_that_had_finished(start):
    terminal = start("stalling", "600\n0\n601\n", "--lines", "--jobs=2")
    terminal.until("stalling 601")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.result() == {"line": 2, "output": 0}
    assert terminal.process.wait() == 1


def test_ctrl_c_ends_a_run_whichever_thread_gets_it(start):
    assert start("interrupting", "null", "--no-progress").process.wait(timeout=20) == 1
