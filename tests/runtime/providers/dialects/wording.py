"""What the dialects share."""

import hashlib
import json
import re

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
SAMPLING = {"temperature", "top_p", "top_k"}
TALK = "Let me look."


def digest(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def plain(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
