"""OpenAI's Responses and Chat Completions."""

import json
from itertools import pairwise
from math import log

from tests.runtime.providers.dialects.wording import (
    SAMPLING,
    TALK,
    TOOL_NAME,
    as_text,
    digest,
    pieces,
    plain,
)
from tests.runtime.providers.rules import check_openai_schema, require

ITEM_FIELDS = {"type", "id", "role", "status", "phase", "content", "call_id", "name", "arguments"}
MESSAGE_FIELDS = {"role", "content", "tool_calls", "tool_call_id", "reasoning_content"}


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

    def usage(self, request, read, written):
        total, cached, kept = request.tokens
        return {
            read: total,
            f"{read}_details": {"cached_tokens": cached, "cache_write_tokens": kept},
            written: 20,
            f"{written}_details": {"reasoning_tokens": 5},
            "total_tokens": total + 20,
        }


class Responses(OpenAIErrors):
    def read(self, request):
        body, items = request.body, request.body["input"]
        require(body.get("store") is False, "the conversation would be stored")
        require(not SAMPLING & set(body), "sampling parameters are not supported")
        if "text" in body:
            self.check_output(request, body["text"]["format"])
        marks = json.dumps(items).count('"prompt_cache_breakpoint": {')
        is_old = request.body["model"].startswith("gpt-4")
        require(marks <= (0 if is_old else 3), "more breakpoints than the model takes")
        calls = [item for item in items if item.get("type") == "function_call"]
        require(len({call["call_id"] for call in calls}) == len(calls), "a call_id twice")
        require(all(TOOL_NAME.fullmatch(call["name"]) for call in calls), "a bad name")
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
            elif item.get("role") in ("user", "developer"):
                require(not unanswered, "a function call has no output")
            else:
                require(set(item) <= ITEM_FIELDS, "another API's message")
                require("type" in item, "llama.cpp can't determine the type of the item")
                parts = item.get("content") if isinstance(item.get("content"), list) else ()
                require(all(p["type"] == "output_text" for p in parts), "another API's part")
                require(at < sealed_until or "id" not in item, "an item came without its reasoning")
                unanswered |= {item["call_id"]} if "call_id" in item else set()
            self.seal = digest(self.seal, item)
        require(not unanswered, "a function call has no output")

    def _reasoning(self, rest):
        rest = [it for it in rest if it.get("content", [{}])[0].get("text", "-").strip()]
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
            "usage": self.usage(request, "input_tokens", "output_tokens"),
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
        roles = [message["role"] for message in messages]
        require(("tool", "user") not in pairwise(roles), "a user's message after a tool's")
        require(roles[roles[0] == "system"] == "user", "the first message is the user's")
        require(roles[-1] in ("user", "tool"), "the last message is the user's or a tool's")
        require(all(a != b or a == "tool" for a, b in pairwise(roles)), "roles must alternate")
        ids = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        require(len(set(ids)) == len(ids), "a call's id twice")
        for message in messages:
            require(set(message) <= MESSAGE_FIELDS, "another API's message")
            if message["role"] == "tool":
                require(unanswered[:1] == [message["tool_call_id"]], "no call has this id")
                require(isinstance(message["content"], str), "a tool's message holds text")
                unanswered.pop(0)
                request.results.append(message["content"])
            else:
                require(not unanswered, "a tool call has no result")
            if message["role"] == "assistant" and message["content"] != "I have the results.":
                calls = message.get("tool_calls", [])
                unanswered = [call["id"] for call in calls]
                require(all(_is_json(c["function"]["arguments"]) for c in calls), "bad arguments")
                require(calls or message["content"].strip(), "a blank message")
                if "reasoning_content" in message or any("_" in id for id in unanswered):
                    sealed = digest(self.seal, message["content"], unanswered)
                    require(message.get("reasoning_content") == sealed, "changed reasoning")
                else:
                    require(all(len(id) == 9 and id.isalnum() for id in unanswered), "a bad id")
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
        taken_back = message["content"] if message["content"].strip() else "(no answer)"
        message["reasoning_content"] = digest(self.seal, taken_back, ids)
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
            "usage": self.usage(request, "prompt_tokens", "completion_tokens"),
        }

    def verdict(self, request, odds):
        """Names each question's likeliest option, in one token that lists all of them."""
        require(request.body["top_logprobs"] <= 20, "at most 20 alternatives")
        tokens = []
        for n, (key, field) in enumerate(request.schema["properties"].items()):
            names = field["enum"]
            listed = zip(names, odds[n] if odds else [1 / len(names)] * len(names), strict=True)
            top = [{"token": name, "logprob": log(p) if p else -9999.0} for name, p in listed]
            best = max(top, key=lambda token: token["logprob"])
            opening = ('", ' if n else "{") + f'"{key}": "'
            tokens += {"token": opening, "logprob": 0}, {**best, "top_logprobs": top}
        tokens.append({"token": '"}', "logprob": 0})
        reply = self.reply(request, "".join(token["token"] for token in tokens), [], "")
        reply["choices"][0]["logprobs"] = {"content": tokens}
        return reply

    def events(self, reply):
        head = {**reply, "object": "chat.completion.chunk", "usage": None}
        choice = reply["choices"][0]

        def chunk(delta, finish=None):
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": ""}), False
        for field in "reasoning_content", "content", "refusal":
            for piece in pieces(choice["message"][field] or ""):
                yield chunk({field: piece}), field == "content"
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            opening = {**call, "index": index, "function": {"name": call["function"]["name"]}}
            yield chunk({"tool_calls": [opening]}), False
            for piece in pieces(call["function"]["arguments"]):
                more = {"index": index, "function": {"arguments": piece}}
                yield chunk({"tool_calls": [more]}), False
        yield chunk({}, choice["finish_reason"]), False
        yield {**head, "choices": [], "usage": reply["usage"]}, False
        yield "[DONE]", False

    def overload_event(self):
        return {"error": {"code": 503, "message": "Overloaded"}}


def _is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
