"""A chat that one command prints, the next reads."""

import json
import subprocess
import sys

from agentic import Chat, Image, Message

APP = """
from agentic import Runtime, converse
from agentic.testing import respond, scripted

chats = converse(str, "Help").map(lambda said: [said.chat])
runtime = Runtime(system_two=scripted([respond("A cat")]))
"""


def test_a_chat_is_printed_whole_though_no_step_declares_its_type(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    chat = Chat().say("What is this?", Image.from_bytes(b"\x89PNG\r\n\x1a\n"))
    command = [
        "-m",
        "agentic",
        "run",
        "app.py:chats",
        "--input",
        "-",
        "--runtime",
        "app.py:runtime",
    ]
    printed = subprocess.check_output(
        [sys.executable, *command], input=chat.to_json(), text=True, cwd=tmp_path
    )
    [stored] = json.loads(printed)
    assert Chat.from_json(stored).messages == (*chat.messages, Message("assistant", "A cat"))
