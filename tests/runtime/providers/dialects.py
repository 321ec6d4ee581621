"""The four APIs: what each requires of a request, and how it words replies, streams and errors.

Every model turn is sealed with a digest of itself and of all that came before it, where the real
APIs put a signature. So a turn that comes back changed, or in another conversation, is rejected.
"""

import hashlib
import json
import re

from tests.runtime.providers.rules import check_anthropic_schema, check_openai_schema, require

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
        request.schema = body["output_config"]["format"]["schema"]
        check_anthropic_schema(request.schema)
        for tool in body.get("tools", ()):
            require(TOOL_NAME.fullmatch(tool["name"]) and tool["strict"], "a loose tool")
            check_anthropic_schema(tool["input_schema"])
        request.prompt = plain(body["messages"][0]["content"])
        self.seal, unanswered = digest(body.get("system"), body.get("tools")), []
        for message in body["messages"]:
            content = message["content"]
            require(set(message) == {"role", "content"} and content, "an empty or foreign message")
            blocks = [] if isinstance(content, str) else content
            leading = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
            results = [block for block in blocks if block["type"] == "tool_result"]
            require(leading == unanswered and len(results) == len(leading), "results must lead")
            request.results += [plain(result["content"]) for result in results]
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if message["role"] == "assistant":
                require(blocks[:1] == [self._thinking(blocks[1:])], "invalid signature")
            self.seal = digest(self.seal, message)
        require(not unanswered, "a tool call has no result")

    def _thinking(self, rest):
        # Arguments that a stream left broken can only come back as an empty object.
        rest = [b | {"input": {}} if isinstance(b.get("input"), str) else b for b in rest]
        return {"type": "thinking", "thinking": "", "signature": digest(self.seal, rest)}

    def reply(self, request, text, calls, stop):
        content = [{"type": "text", "text": TALK if calls else text}]
        for n, (name, arguments) in enumerate(calls, len(request.results)):
            content.append(
                {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": arguments}
            )
        stops = {"": "tool_use" if calls else "end_turn", "truncated": "max_tokens"}
        reason = (stops | {"refused": "refusal"}).get(stop, stop)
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
                "input_tokens": 60,
                "cache_read_input_tokens": 30,
                "cache_creation_input_tokens": 10,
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


class OpenAIErrors:
    request_id = "x-request-id"
    errors = (
        ("rate_limit", 429, "rate_limit_exceeded", "Too many requests"),
        ("overloaded", 503, "server_is_overloaded", "Overloaded"),
        ("bad_key", 401, "invalid_api_key", "Incorrect API key provided"),
        ("quota", 429, "insufficient_quota", "Limit reached"),
        ("overflow", 400, "context_length_exceeded", "Reduce the input"),
        ("schema", 400, "invalid_json_schema", "Not supported"),
        ("bad_request", 400, "unsupported_parameter", "Not allowed"),
    )

    def error(self, code, message):
        return {"error": {"message": message, "type": "error", "param": None, "code": code}}

    def check_output(self, request, output):
        require(TOOL_NAME.fullmatch(output["name"]) and output["strict"], "a loose format")
        request.schema = output["schema"]
        check_openai_schema(request.schema)

    def check_function(self, function):
        require(TOOL_NAME.fullmatch(function["name"]) and function["strict"], "a loose tool")
        check_openai_schema(function["parameters"])

    def usage(self, read, written):
        return {
            read: 100,
            f"{read}_details": {"cached_tokens": 30, "cache_write_tokens": 10},
            written: 20,
            f"{written}_details": {"reasoning_tokens": 5},
            "total_tokens": 120,
        }


class Responses(OpenAIErrors):
    def read(self, request):
        body, items = request.body, request.body["input"]
        require(body.get("store") is False, "the conversation would be stored")
        require(not SAMPLING & set(body), "sampling parameters are not supported")
        self.check_output(request, body["text"]["format"])
        for tool in body.get("tools", ()):
            self.check_function(tool)
        request.prompt = plain(next(i["content"] for i in items if i.get("role") == "user"))
        self.seal, unanswered, sealed_until = digest(body.get("tools")), set(), 0
        for at, item in enumerate(items):
            if item.get("type") == "reasoning":
                sealed_until = at + 1 + int(item["id"].removeprefix("rs_"))
                require(item == self._reasoning(items[at + 1 : sealed_until]), "changed reasoning")
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in unanswered, "no call has this call_id")
                unanswered.remove(item["call_id"])
                request.results.append(plain(item["output"]))
            elif item.get("role") not in ("user", "developer"):
                require(at < sealed_until, "an item came without its reasoning")
                unanswered |= {item["call_id"]} if "call_id" in item else set()
            self.seal = digest(self.seal, item)
        require(not unanswered, "a function call has no output")

    def _reasoning(self, rest):
        sealed = digest(self.seal, rest)
        return {
            "type": "reasoning",
            "id": f"rs_{len(rest)}",
            "summary": [],
            "encrypted_content": sealed,
        }

    def reply(self, request, text, calls, stop):
        def message(phase, part):
            head = {"type": "message", "id": f"msg_{phase}", "role": "assistant"}
            return {**head, "status": "completed", "phase": phase, "content": [part]}

        def said(text):
            return {"type": "output_text", "text": text, "annotations": []}

        output = [message("commentary", said(TALK))]
        for n, (name, arguments) in enumerate(calls, len(request.results)):
            call = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": name}
            output.append({**call, "arguments": as_text(arguments)})
        if stop == "refused":
            refusal = {"type": "refusal", "refusal": "I can't help with that."}
            output.append(message("final_answer", refusal))
        elif not calls:
            output.append(message("final_answer", said(text)))
        reason = {"refused": "", "truncated": "max_output_tokens"}.get(stop, stop)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": request.body["model"],
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "error": None,
            "output": [self._reasoning(output), *output],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": self.usage("input_tokens", "output_tokens"),
        }

    def events(self, reply):
        for number, (event, is_output) in enumerate(self._events(reply)):
            yield {**event, "sequence_number": number}, is_output

    def _events(self, reply):
        started = {**reply, "status": "in_progress", "output": [], "usage": None}
        yield {"type": "response.created", "response": started}, False
        for index, item in enumerate(reply["output"]):
            blank = {"content": [], "arguments": "", "encrypted_content": None}
            opened = {name: blank.get(name, value) for name, value in item.items()}
            yield (
                {"type": "response.output_item.added", "output_index": index, "item": opened},
                False,
            )
            where = {
                "item_id": item["id"],
                "output_index": index,
                "content_index": 0,
                "logprobs": [],
            }
            for piece in pieces(plain(item.get("content", ""))):
                delta = {"type": "response.output_text.delta", **where, "delta": piece}
                yield delta, item["phase"] == "final_answer"
            yield {"type": "response.output_item.done", "output_index": index, "item": item}, False
        yield {"type": f"response.{reply['status']}", "response": reply}, False

    def overload_event(self):
        return {
            "type": "error",
            "code": "server_error",
            "message": "Overloaded",
            "sequence_number": 0,
        }


class Chat(OpenAIErrors):
    def read(self, request):
        body, messages = request.body, request.body["messages"]
        require(not (body.get("tools") and "response_format" in body), "tools would be suppressed")
        require(all(m["role"] != "system" for m in messages[1:]), "one leading system message")
        if "response_format" in body:
            self.check_output(request, body["response_format"]["json_schema"])
        for tool in body.get("tools", ()):
            self.check_function(tool["function"])
        request.prompt = plain(next(m["content"] for m in messages if m["role"] == "user"))
        self.seal, unanswered = "", []
        for message in messages:
            if message["role"] == "tool":
                require(unanswered[:1] == [message["tool_call_id"]], "no call has this id")
                require(isinstance(message["content"], str), "a tool's message holds text")
                unanswered.pop(0)
                request.results.append(message["content"])
            else:
                require(not unanswered, "a tool call has no result")
            if message["role"] == "assistant":
                calls = message.get("tool_calls", [])
                unanswered = [call["id"] for call in calls]
                require(all(_is_json(c["function"]["arguments"]) for c in calls), "bad arguments")
                sealed = digest(self.seal, message["content"], unanswered)
                require(message.get("reasoning_content") == sealed, "changed reasoning")
            self.seal = digest(self.seal, message)
        require(not unanswered, "a tool call has no result")

    def reply(self, request, text, calls, stop):
        message = {"role": "assistant", "content": TALK if calls else text, "refusal": None}
        made = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": text}}
            for n, (name, arguments) in enumerate(calls, len(request.results))
            for text in [as_text(arguments)]
        ]
        ids = [call["id"] for call in made]
        message["reasoning_content"] = digest(self.seal, message["content"], ids)
        if calls:
            message["tool_calls"] = made
        if stop == "refused":
            message |= {"content": None, "refusal": "I can't help with that."}
        stops = {"": "tool_calls" if calls else "stop", "truncated": "length", "refused": "stop"}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": stops.get(stop, stop)}],
            "usage": self.usage("prompt_tokens", "completion_tokens"),
        }

    def events(self, reply):
        head = {**reply, "object": "chat.completion.chunk", "usage": None}
        choice = reply["choices"][0]

        def chunk(delta, finish=None):
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": ""}), False
        for field in "reasoning_content", "content", "refusal":
            for piece in pieces(choice["message"][field] or ""):
                yield chunk({field: piece}), field == "content"
        yield chunk({}, choice["finish_reason"]), False
        yield {**head, "choices": [], "usage": reply["usage"]}, False
        yield "[DONE]", False

    def overload_event(self):
        return {"error": {"code": 503, "message": "Overloaded"}}


class SystemOne:
    request_id = "x-typesafe-request-id"
    errors = (
        ("rate_limit", 429, "rate_limited", "Too many requests"),
        ("overloaded", 529, "overloaded", "Overloaded"),
        ("bad_key", 401, "unauthorized", "Invalid API key"),
        ("quota", 402, "payment_required", "Limit reached"),
        ("overflow", 400, "max_tokens_exceeded", "Reduce the state"),
        ("bad_request", 422, "invalid", "Not allowed"),
    )

    def error(self, code, message):
        if code == "invalid":
            return {"detail": [{"loc": ["body"], "msg": message, "type": "value_error"}]}
        return {"detail": {"error_type": code, "message": message}}

    def read(self, request):
        body = request.body
        require(isinstance(body["state"], str | dict | list), "state is text, an object or a list")
        require(body["questions"], "at least one question")
        request.prompt = json.dumps(body["state"], ensure_ascii=False)
        for question in body["questions"].values():
            require(question["instructions"], "instructions are required")
            most = {"noul": 2, "choice": 255, "score": 10}[question["type"]]
            require(len(question.get("criteria", ())) <= most, "too many criteria")
            require(None not in question.get("criteria", ()), "a level is never null")
        if "assets" in body:
            require(request.headers.get("typesafe-danger-zone-images") == "true", "images are off")
            require(body["assets"], "assets is never empty")
            require(all(name in request.prompt for name in body["assets"]), "an unplaced asset")

    def verdict(self, request, odds):
        answers = {}
        for number, (name, question) in enumerate(request.body["questions"].items()):
            kind, criteria = question["type"], question.get("criteria")
            count = 2 if kind == "noul" else len(criteria)
            ps = odds[number] if odds else [0.9, 0.1, *[0.0] * (count - 2)]
            answer = {"type": kind}
            if kind == "noul":
                answer["noul"] = ps[0]
            elif kind == "choice":
                answer["probabilities"] = dict(sorted(zip(criteria, ps, strict=True)))
                answer |= {"choice": list(criteria)[ps.index(max(ps))], "confidence": 0.77}
            else:
                answer["probabilities"] = {str(level): p for level, p in enumerate(ps)}
                answer["legend"] = {str(level): text for level, text in enumerate(criteria)}
                answer |= {"score": sum(n * p for n, p in enumerate(ps)), "confidence": 0.77}
            answers[name] = answer
        usage = {"input_tokens": 100, "output_tokens": 20}
        return {"model": request.body["model"], "answers": answers, "usage": usage}


def _is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
