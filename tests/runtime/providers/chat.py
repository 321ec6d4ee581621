"""A Chat Completions service in process, at any address. Nothing is sent over a socket."""

import json

import httpx

from agentic import Runtime, draft
from agentic.providers import OpenAICompatible

DONE = '{"value": "done"}'
finish = draft(str, "Finish")


def said(content=DONE, *, finish="stop", usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return {"choices": [choice], "usage": usage}


def call(id="a", order=7):
    return {"id": id, "function": {"name": "find", "arguments": json.dumps({"order_id": order})}}


def streamed(*deltas, finish="stop", last=()):
    """A stream of `deltas`, where text stands for content, and then of the events in `last`."""
    choices = [{"delta": {"content": it} if isinstance(it, str) else it} for it in deltas]
    events = [{"choices": [it]} for it in [*choices, {"delta": {}, "finish_reason": finish}]]
    lines = [*map(json.dumps, [*events, *last]), "[DONE]"]
    body = "".join(f"data: {line}\n\n" for line in lines)
    return httpx.Response(200, text=body, headers={"content-type": "text/event-stream"})


class Service:
    """Gives `replies` in order. `model` is a provider on it, and `bodies` is what that sent."""

    def __init__(self, *replies, at="http://127.0.0.1:9/v1", model="m", **settings):
        self._replies, self.bodies = list(replies), []
        client = httpx.AsyncClient(transport=httpx.MockTransport(self._answer))
        self.model = OpenAICompatible(model, base_url=at, client=client, retries=0, **settings)

    def _answer(self, request):
        self.bodies.append(json.loads(request.content))
        reply = self._replies.pop(0)
        return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply)

    def run(self, flow=finish, value="sand", ledger=None, **settings):
        runtime = Runtime(system_one=self.model, system_two=self.model, **settings)
        return runtime.run(flow, value, ledger=ledger)

    @property
    def messages(self):
        """Those of the last request."""
        return self.bodies[-1]["messages"]
