"""Anthropic's Messages."""

import json

from tests.runtime.providers.dialects.wording import (
    SAMPLING,
    TALK,
    TOOL_NAME,
    as_text,
    digest,
    pieces,
    plain,
)
from tests.runtime.providers.rules import check_anthropic_schema, require

BLOCKS = ("text", "image", "document", "thinking", "tool_use", "tool_result")


class Messages:
    request_id = "request-id"
    errors = (
        ("rate_limit", 429, "rate_limit_error", "Too many requests"),
        ("overloaded", 529, "overloaded_error", "Overloaded"),
        ("bad_key", 401, "authentication_error", "Invalid bearer token"),
        ("quota", 429, "enforced_spend_limit_reached", "Limit reached"),
        ("overflow", 400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
        ("schema", 400, "invalid_request_error", "The compiled grammar is too large"),
        ("bad_request", 400, "invalid_request_error", "Not allowed"),
    )

    def error(self, code, message):
        error = {"type": code, "message": message}
        if code == "enforced_spend_limit_reached":
            error |= {"type": "rate_limit_error", "details": {"error_code": code}}
        return {"type": "error", "error": error, "request_id": None}

    def read(self, request):
        body = request.body
        version = request.headers.get("anthropic-version") or body.get("anthropic_version")
        require(version == "2026-10-21", "anthropic-version is missing or unknown")
        require(body.get("max_tokens", 0) > 0, "max_tokens is required")
        require(not SAMPLING & set(body), "sampling parameters are not supported")
        require(body.get("tool_choice", {"type": "auto"})["type"] == "auto", "no forced tools")
        require(body.get("thinking", {}).get("type") != "disabled", "thinking stays on")
        if output := body.get("output_config", {}).get("format"):
            request.schema = output["schema"]
            check_anthropic_schema(request.schema)
        require(all(block["text"].strip() for block in body.get("system", ())), "a blank system")
        require(json.dumps(body).count('"cache_control": {') <= 4, "more than four breakpoints")
        require(body["messages"][0]["role"] == "user", "the first message is the user's")
        ids = []
        for tool in body.get("tools", ()):
            if "input_schema" not in tool:
                continue  # One of Anthropic's own.
            require(TOOL_NAME.fullmatch(tool["name"]) and tool["strict"], "a loose tool")
            check_anthropic_schema(tool["input_schema"])
        request.prompt = plain(body["messages"][0]["content"])
        self.seal, unanswered = digest(body.get("system"), body.get("tools")), []
        for message in body["messages"]:
            content = message["content"]
            require(set(message) == {"role", "content"} and content, "an empty or foreign message")
            blocks = [] if isinstance(content, str) else content
            require(all(b["text"].strip() for b in blocks if "text" in b), "a blank text block")
            require(not blocks or blocks[-1]["type"] != "thinking", "a thought ends a message")
            leading = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
            results = [block for block in blocks if block["type"] == "tool_result"]
            require(leading == unanswered and len(results) == len(leading), "results must lead")
            request.results += [plain(result["content"]) for result in results]
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
            require(message["role"] in ("user", "assistant"), "an unknown role")
            require(all(block["type"] in BLOCKS for block in blocks), "another API's block")
            for call in (block for block in blocks if block["type"] == "tool_use"):
                require(body.get("tools"), "a request with tool calls must define tools")
                require(TOOL_NAME.fullmatch(call["id"]) and call["id"] not in ids, "a bad id")
                require(TOOL_NAME.fullmatch(call["name"]), "a bad name")
                require(isinstance(call["input"], dict), "arguments are an object")
                ids.append(call["id"])
            # A turn may come with no thinking, unless it shows that it is this server's own.
            is_own = any(id.startswith("toolu_") for id in unanswered)
            if is_own or any(block["type"] == "thinking" for block in blocks):
                require(blocks[:1] == [self._thinking(blocks[1:])], "invalid signature")
            self.seal = digest(self.seal, message)
        require(not unanswered, "a tool call has no result")

    def _thinking(self, rest):
        # Arguments that a stream left broken can only come back as an empty object.
        rest = [b | {"input": {}} if isinstance(b.get("input"), str) else b for b in rest]
        rest = [block for block in rest if block.get("text", "-").strip()]
        return {"type": "thinking", "thinking": "", "signature": digest(self.seal, rest)}

    def reply(self, request, text, calls, stop):
        content = [{"type": "text", "text": TALK if calls else text}]
        for n, (name, arguments) in enumerate(calls, len(request.results)):
            content.append(
                {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": arguments}
            )
        stops = {"": "tool_use" if calls else "end_turn", "truncated": "max_tokens"}
        reason = (stops | {"refused": "refusal"}).get(stop, stop)
        total, read, written = request.tokens
        details = {"type": "refusal", "category": "cyber", "explanation": "I can't help with that."}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.body.get("model", "cloud"),
            "content": [self._thinking(content), *content],
            "stop_reason": reason,
            "stop_details": details if reason == "refusal" else None,
            "stop_sequence": None,
            "usage": {
                "input_tokens": total - read - written,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "output_tokens": 20,
                "output_tokens_details": {"thinking_tokens": 5},
            },
        }

    def events(self, reply):
        """Each event of the reply's stream, and whether it is a delta of the output."""
        ending = {name: reply[name] for name in ("stop_reason", "stop_details", "stop_sequence")}
        usage = {**reply["usage"], "output_tokens": 1, "output_tokens_details": None}
        start = {**reply, **dict.fromkeys(ending), "content": [], "usage": usage}
        yield {"type": "message_start", "message": start}, False
        yield {"type": "ping"}, False
        for index, block in enumerate(reply["content"]):
            field, kind, key, empty = {
                "thinking": ("signature", "signature_delta", "signature", ""),
                "text": ("text", "text_delta", "text", ""),
                "tool_use": ("input", "input_json_delta", "partial_json", {}),
            }[block["type"]]
            opened = {**block, field: empty}
            yield {"type": "content_block_start", "index": index, "content_block": opened}, False
            for piece in [block[field]] if field == "signature" else pieces(as_text(block[field])):
                delta = {"type": kind, key: piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}, key == "text"
            yield {"type": "content_block_stop", "index": index}, False
        usage = {**reply["usage"], "input_tokens": None, "cache_read_input_tokens": None}
        yield {"type": "message_delta", "delta": ending, "usage": usage}, False
        yield {"type": "message_stop"}, False

    def overload_event(self):
        return self.error("overloaded_error", "Overloaded")
