"""Token counts and a prompt cache for the loopback server, by each API's published rules."""

import json

from tests.runtime.providers.dialects.wording import digest

MARKS = ("cache_control", "prompt_cache_breakpoint")
LEAST_TOKENS = {"messages": 512, "responses": 1024, "chat": 0}
LOOKBACK = 20


def blocks(request):
    """The prompt in the order that it is read: each block, and whether it is a breakpoint."""
    body = request.body
    found = [*body.get("tools", ()), *body.get("system", ())]
    for message in body.get("messages") or body["input"]:
        content = message.get("content")
        found += content if isinstance(content, list) else [message]
    marked = [any(mark in block for mark in MARKS) for block in found]
    # Chat Completions servers keep every prefix, and OpenAI marks the end by itself.
    marked[-1] |= request.api == "responses" or "cache_control" in body
    return [
        (block, mark or request.api == "chat") for block, mark in zip(found, marked, strict=True)
    ]


def tokens(request):
    return sum(len(json.dumps(block)) // 4 for block, _ in blocks(request))


class PromptCache:
    def __init__(self):
        self._kept = set()

    def look_up(self, request):
        """The usage's tokens in all, read and written, and the prefixes to `keep` afterwards."""
        key, total, read, end, new = request.body.get("model"), 0, 0, 0, []
        hits = []
        for block, is_marked in blocks(request):
            key, total = digest(key, block), total + len(json.dumps(block)) // 4
            hits.append(total if key in self._kept else 0)
            if is_marked and total >= LEAST_TOKENS[request.api]:
                read = max(read, *(hits[-LOOKBACK:] if request.api == "messages" else hits))
                end, new = total, [*new, key]
        return (total, read, end - read), new

    def keep(self, prefixes):
        self._kept.update(prefixes)
