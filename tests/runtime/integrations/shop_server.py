"""The example service under uvicorn, on loopback."""

import asyncio
import socket
from contextlib import asynccontextmanager

import uvicorn

from agentic import Runtime
from agentic.providers import Anthropic
from agentic.testing import answers
from assistant.database import add_orders
from service import create_app

ORDERS = [
    (1, 1001, "a kettle", "shipped"),
    (1, 1002, "a lamp", "being packed"),
    (2, 2001, "a rug", "being packed"),
]


def on_loopback(provider):
    return Runtime(
        system_one=answers(lambda _, shown: "cancel" in shown.text),
        system_two=Anthropic(base_url=provider.url, api_key="any", backoff=0.001),
    )


@asynccontextmanager
async def serving(runtime, folder):
    """Gives its URL. The header `customer` stands in for a login."""
    add_orders(folder, ORDERS)
    app = create_app(runtime, folder, lambda request: int(request.headers.get("customer", 1)))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await running
