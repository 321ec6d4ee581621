"""Claude's earlier messages, without what its API rejects in a request though it wrote it."""

from typing import Any

from agentic.providers.anthropic_replies import THOUGHTS
from agentic.providers.http.wire import Wire, record


def with_history(request: Wire, messages: list[Any]) -> Wire:
    """`request` with `messages`, and with the id of the latest container that they keep.

    A message is mended the same way each time, since later signatures cover it.
    """
    sent: list[Wire] = []
    body = {**request, "messages": sent}
    for after, message in enumerate(messages, 1):
        if message["role"] != "assistant":
            sent.append(message)
            continue
        if id := message.get("container"):
            options = record(request.get("container"))
            body["container"] = {**options, "id": id} if options else id
        is_paused = after == len(messages) or messages[after]["role"] == "assistant"
        if content := _mended(message["content"], is_paused):
            sent.append({"role": "assistant", "content": content})
    return body


def _mended(content: list[Wire], is_paused: bool) -> list[Wire]:
    kept: list[Wire] = []
    for block in content:
        if block["type"] != "text" or block["text"].strip():
            kept.append(block)
        elif kept and kept[-1]["type"] == "text":  # Such as the space between two citations.
            kept[-1] = {**kept[-1], "text": kept[-1]["text"] + block["text"]}
    while kept and kept[-1]["type"] in THOUGHTS:
        kept.pop()
    if is_paused and kept and kept[-1]["type"] == "text":  # No request may end in white space.
        kept[-1] = {**kept[-1], "text": kept[-1]["text"].rstrip()}
    return kept
