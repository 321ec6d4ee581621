"""What each span is called and what it says about itself. Nothing here reveals content."""

from typing import NamedTuple, TypeAlias

from opentelemetry.trace import SpanKind

from agentic.events import Address, Site, StepStarted
from agentic.flow import nodes
from agentic.runtime import ModelId, ToolCall, Turn, Verdict
from agentic.usage import Usage

Attributes: TypeAlias = dict[str, str | int | bool | list[str]]

_OPERATION = "gen_ai.operation.name"


class Heading(NamedTuple):
    """What is known of a span when it starts."""

    name: str
    attributes: Attributes
    kind: SpanKind = SpanKind.INTERNAL


def of_run(site: Site) -> Heading:
    """The span around a whole run."""
    attributes: Attributes = {_OPERATION: "invoke_workflow"}
    if not site.is_named:
        return Heading("invoke_workflow", attributes)
    attributes["gen_ai.workflow.name"] = site.title
    return Heading(f"invoke_workflow {site.title}", attributes)


def of_step(step: StepStarted, call: ToolCall | None = None) -> Heading:
    """The span of a step, which is a tool if it answers a `call`."""
    site, place = step.at.site, _place(step.at)
    name = site.title if site.is_named else ""
    if call is not None:
        tool: Attributes = {
            _OPERATION: "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id,
        }
        return Heading(f"execute_tool {name}", place | tool)
    # The title of an unnamed draft, judgement or wait quotes its prompt, so it can't be used.
    match site.node:
        case nodes.Draft(brief=brief):
            name = name or brief.output.name
            agent: Attributes = {_OPERATION: "invoke_agent", "gen_ai.agent.name": name}
            return Heading(f"invoke_agent {name}", place | _model(step.model) | agent)
        case nodes.Judge():
            judge = place | _model(step.model) | {_OPERATION: "judge"}
            return Heading(f"judge {name}".strip(), judge, SpanKind.CLIENT)
        case nodes.Arr() | nodes.Act() | nodes.Recurse():
            return Heading(site.title, place)
        case _:  # Safe for a wait, and for any kind of step that is added.
            return Heading(name or site.kind, place)


def of_turn(at: Address, model: ModelId | None) -> Heading:
    """The span of one turn of a draft."""
    is_text = isinstance(step := at.site.node, nodes.Draft) and step.brief.output.is_plain_text
    chat: Attributes = {_OPERATION: "chat", "gen_ai.output.type": "text" if is_text else "json"}
    name = f"chat {model.model if model else ''}".strip()
    return Heading(name, _place(at) | _model(model) | chat, SpanKind.CLIENT)


def of_reply(reply: Turn | Verdict) -> Attributes:
    """Who answered, and at what cost. A replayed answer has cost nothing."""
    attributes: Attributes = {"agentic.replayed": True} if reply.replayed else of_usage(reply.usage)
    if reply.by is not None:
        attributes["gen_ai.provider.name"] = reply.by.provider
        if reply.by.model:
            attributes["gen_ai.response.model"] = reply.by.model
    if isinstance(reply, Turn):
        attributes["gen_ai.response.finish_reasons"] = [finish_reason(reply)]
    return attributes


def of_usage(usage: Usage) -> Attributes:
    """The tokens of one call."""
    parts = {
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
    }
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        **{name: tokens for name, tokens in parts.items() if tokens},
    }


def finish_reason(turn: Turn) -> str:
    """Why the model stopped. Any other reason is an error, and gives no turn."""
    return "tool_call" if turn.calls else "stop"


def _place(at: Address) -> Attributes:
    return {"agentic.step.kind": at.site.kind, "agentic.step.address": at.key}


def _model(model: ModelId | None) -> Attributes:
    if model is None:
        return {}
    named: Attributes = {"gen_ai.request.model": model.model} if model.model else {}
    return {"gen_ai.provider.name": model.provider, **named}
