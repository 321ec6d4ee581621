"""A loopback server that answers like Claude, OpenAI and Jev, in a process of its own.

A conversation gets `turns - 1` calls to `read_page`, and then a book.
"""

import asyncio
import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from work import BOOK

USAGE = {"input_tokens": 50, "output_tokens": 20}


def claude_reply(request: dict, turns: int) -> dict:
    turn = len(request["messages"]) // 2 + 1
    # Some peers ask for the output as a call to a tool of their own.
    final = [tool["name"] for tool in request.get("tools", []) if tool["name"] != "read_page"]
    block = {"type": "text", "text": BOOK.model_dump_json()}
    if turn < turns or final:
        name, value = ("read_page", {"page": turn}) if turn < turns else (final[0], dict(BOOK))
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": value}
    stop = "end_turn" if block["type"] == "text" else "tool_use"
    return {
        "id": f"msg_{turn}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [block],
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": USAGE,
    }


def openai_item(turn: int, turns: int, final: list[str]) -> dict:
    done = {"id": f"item_{turn}", "status": "completed"}
    if turn < turns or final:
        name, value = ("read_page", {"page": turn}) if turn < turns else (final[0], dict(BOOK))
        call = {"call_id": f"call_{turn}", "name": name, "arguments": json.dumps(value)}
        return {"type": "function_call", **call, **done}
    part = {"type": "output_text", "text": BOOK.model_dump_json(), "annotations": []}
    return {"type": "message", "role": "assistant", "content": [part], **done}


def openai_reply(request: dict, turns: int) -> dict:
    items = [] if isinstance(request["input"], str) else request["input"]
    turn = 1 + sum(item.get("type") == "function_call" for item in items)
    final = [tool["name"] for tool in request.get("tools", []) if tool["name"] != "read_page"]
    details = {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 0,
        "model": request["model"],
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "status": "completed",
        "output": [openai_item(turn, turns, final)],
        "usage": {**USAGE, **details, "total_tokens": sum(USAGE.values())},
    }


def jev_reply(request: dict, turns: int) -> dict:
    answers = dict.fromkeys(request["questions"], {"type": "noul", "noul": 0.75})  # noqa: RUF024
    return {"model": request["model"], "answers": answers, "usage": USAGE}


@contextmanager
def serving(turns: int, latency: float) -> Iterator[str]:
    """The URL of a server that lasts as long as the block."""
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        command = [sys.executable, __file__, str(listener.fileno()), str(turns), str(latency)]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()


def main(descriptor: int, turns: int, latency: float) -> None:
    replies = {"messages": claude_reply, "responses": openai_reply, "systemone": jev_reply}

    async def handle(request: web.Request) -> web.Response:
        reply = replies[request.match_info["api"]](await request.json(), turns)
        await asyncio.sleep(latency)
        return web.json_response(reply)

    app = web.Application(client_max_size=2**27)
    app.router.add_post("/v1/{api}", handle)
    web.run_app(app, sock=socket.socket(fileno=descriptor), print=None, backlog=2048)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
