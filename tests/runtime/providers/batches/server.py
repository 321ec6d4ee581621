"""The loopback server, with the batch APIs of Anthropic and OpenAI.

Each request of a batch is checked and answered as it would be alone, by the script or by `reply`.
A reply may also be `Unrun("expired")` or `Unrun("cancelled")`. Results come shuffled.

    with BatchServer(reply=lambda request: Say({"title": "Dune"})) as server:
        model = Anthropic(base_url=server.url, api_key="any", batch=True)
"""

import json
import re
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from tests.runtime.providers import dialects
from tests.runtime.providers.rules import Violation, require
from tests.runtime.providers.server import Fault, Request, Server, Stop, _fail, _worded

LIMITS = {"messages": (100_000, 256_000_000), "responses": (50_000, 200_000_000)}
DIALECTS = {"messages": dialects.Messages, "responses": dialects.Responses}
PATH = re.compile(r"(?:/v1)?/(messages/batches|batches|files)(?:/([^/]+)(?:/(results|content))?)?")


@dataclass
class Unrun:
    why: str


@dataclass
class LostReply:
    """The batch is made, and listed after `delay` seconds, but the caller meets `fault`."""

    fault: Fault
    delay: float = 0


@dataclass
class Submission:
    api: str
    id: str
    bodies: dict
    """By `custom_id`."""
    fields: dict
    created: float = field(default_factory=time.time)
    listed_from: float = 0
    looks: int = 0
    results: list = field(default_factory=list)
    status: str = "completed"
    errors: dict | None = None


class BatchServer(Server):
    def __init__(self, *script, looks=1, **settings):
        super().__init__(*script, **settings)
        self.batches = []
        self.looks = looks
        """How many times a batch is seen unfinished."""
        self.held = False
        """While set, no batch ends."""
        self.quota = None
        """The most requests that OpenAI lets a batch queue."""
        self.length = lambda request: 20
        """The tokens that a reply needs. A lower limit on the request cuts it off."""
        self.faults = {step: deque() for step in ("upload", "create", "list", "look", "results")}
        """What the next requests of each kind meet: a `Fault`, or for `create` a `LostReply`."""
        self.on_step = lambda step, is_done: None
        """Hears of each request before and after it has had its effect."""
        self._files = {}

    @property
    def sizes(self):
        return [len(batch.bodies) for batch in self.batches]

    async def _handle(self, http):
        if not (match := PATH.fullmatch(http.path)):
            return await super()._handle(http)
        kind, id, part = match.groups()
        api = "messages" if kind == "messages/batches" else "responses"
        posted = "upload" if kind == "files" else "create"
        step = posted if http.method == "POST" else "results" if part else "look" if id else "list"
        dialect = DIALECTS[api]()
        fault = self.faults[step].popleft() if self.faults[step] else None
        if isinstance(fault, Fault):
            return await _fail(http, dialect, fault, {})
        try:
            require("authorization" in http.headers or "x-api-key" in http.headers, "no key")
            require(api != "messages" or "anthropic-version" in http.headers, "no version")
            self.on_step(step, False)
            response = await getattr(self, f"_{step}")(http, api, id)
        except Violation as violation:
            self.violations.append(str(violation))
            return await _fail(http, dialect, Fault("bad_request", message=str(violation)), {})
        except LookupError:
            return web.json_response(dialect.error("not_found_error", "No such batch"), status=404)
        if fault:
            self.batches[-1].listed_from = time.time() + fault.delay
        self.on_step(step, True)
        if fault:
            return await _fail(http, dialect, fault.fault, {})
        return response if isinstance(response, web.Response) else web.json_response(response)

    async def _upload(self, http, api, _):
        http = http.clone(client_max_size=2**30)
        form = {
            part.name: (part.filename, await part.read()) async for part in await http.multipart()
        }
        (name, content), id = form["file"], f"file-{len(self._files)}"
        require(form["purpose"][1] == b"batch" and name.endswith(".jsonl"), "not a batch's file")
        self._files[id] = bytes(content)
        facts = {"bytes": len(content), "created_at": int(time.time()), "status": "processed"}
        return {"object": "file", "id": id, "purpose": "batch", "filename": name, **facts}

    async def _create(self, http, api, _):
        content = await http.content.read()
        fields = json.loads(content)
        if api == "messages":
            require(set(fields) == {"requests"}, "only `requests` is allowed")
            lines = fields.pop("requests")
            require(
                all(set(line) == {"custom_id", "params"} for line in lines), "a request's fields"
            )
            require(
                all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", x["custom_id"]) for x in lines), "an id"
            )
        else:
            require(fields["completion_window"] == "24h", "the window must be 24h")
            content = self._files[fields["input_file_id"]]
            lines = [json.loads(line) for line in content.splitlines()]
            ways = {(line["method"], line["url"]) for line in lines}
            require(
                ways == {("POST", fields["endpoint"])} == {("POST", "/v1/responses")}, "the url"
            )
            require(len({line["body"]["model"] for line in lines}) == 1, "one model to a batch")
        bodies = {line["custom_id"]: line.get("params") or line["body"] for line in lines}
        require(len(bodies) == len(lines), "each custom_id must be unique")
        require(0 < len(lines) <= LIMITS[api][0] and len(content) <= LIMITS[api][1], "the size")
        require(not any(body.get("stream") for body in bodies.values()), "a batch can't stream")
        batch = Submission(api, f"batch_{len(self.batches)}", bodies, fields)
        headers = {name.lower(): value for name, value in http.headers.items()}
        if api == "responses" and self.quota and len(bodies) > self.quota:
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
            batch.status, batch.errors = "failed", {"object": "list", "data": [error]}
        else:
            batch.results = [self._run(batch, id, body, headers) for id, body in bodies.items()]
            self._random.shuffle(batch.results)
        self.batches.append(batch)
        return self._shown(batch)

    async def _list(self, http, api, _):
        most, cursor = (1000, "after_id") if api == "messages" else (100, "after")
        require(set(http.query) <= {"limit", cursor}, "an unknown parameter")
        require(1 <= (limit := int(http.query.get("limit", 20))) <= most, "the limit")
        listed = [b for b in self.batches[::-1] if b.api == api and b.listed_from <= time.time()]
        if cursor in http.query:
            listed = listed[[batch.id for batch in listed].index(http.query[cursor]) + 1 :]
        page = [self._shown(batch) for batch in listed[:limit]]
        ends = {"first_id": page[0]["id"], "last_id": page[-1]["id"]} if page else {}
        return {"object": "list", "data": page, "has_more": len(listed) > limit, **ends}

    async def _look(self, http, api, id):
        batch = self._named(id)
        batch.looks += not self.held
        return self._shown(batch)

    async def _results(self, http, api, id):
        name, _, file = id.partition(".")
        batch = self._named(name)
        require(batch.looks > self.looks, "the batch has not ended")
        lines = [json.dumps(line) + "\n" for line in batch.results if file in ("", _file_of(line))]
        return web.Response(body="".join(lines).encode(), content_type="application/x-jsonl")

    def _named(self, id):
        return {batch.id: batch for batch in self.batches}[id]

    def _run(self, batch, id, body, headers):
        dialect, request = DIALECTS[batch.api](), Request(batch.api, "", headers, body, 0)
        if self._keep:
            self.requests.append(request)
        dialect.read(request)
        match reply := self._next(request):
            case Unrun(why):
                batch.status = why
                result = {"type": why.replace("ll", "l")}
                other = {"response": None, "error": {"code": f"batch_{why}", "message": why}}
            case Fault():
                _, status, code, message = next(e for e in dialect.errors if e[0] == reply.kind)
                error = dialect.error(code, reply.message or message)
                result = {"type": "errored", "error": error}
                other = {"response": {"status_code": status, "body": error}, "error": None}
            case _:
                length = self.length(request)
                limit = body.get("max_tokens") or body.get("max_output_tokens") or length
                said = _worded(request, dialect, Stop("truncated") if length > limit else reply)
                said["usage"]["output_tokens"] = min(length, limit)
                result = {"type": "succeeded", "message": said}
                other = {"response": {"status_code": 200, "body": said}, "error": None}
        if batch.api == "messages":
            return {"custom_id": id, "result": result}
        return {"id": f"batch_req_{id}", "custom_id": id, **other}

    def _shown(self, batch):
        has_ended = batch.looks > self.looks
        if batch.api == "responses":
            files = {_file_of(line) for line in batch.results} if has_ended else ()
            return {
                "id": batch.id,
                "object": "batch",
                **batch.fields,
                "created_at": int(batch.created),
                "status": batch.status if has_ended else "in_progress",
                "errors": batch.errors if has_ended else None,
                **{f"{file}_file_id": f"{batch.id}.{file}" for file in files},
            }
        counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
        for line in batch.results:
            counts[line["result"]["type"] if has_ended else "processing"] += 1
        results = f"{self.url}/v1/messages/batches/{batch.id}/results"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if has_ended else "in_progress",
            "request_counts": counts,
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "expires_at": datetime.fromtimestamp(batch.created + 86400, UTC).isoformat(),
            "results_url": results if has_ended else None,
        }


def _file_of(line):
    return "output" if (line.get("response") or {}).get("status_code") == 200 else "error"
