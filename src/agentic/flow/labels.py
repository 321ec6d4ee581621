"""What to call a step that has no name."""

from textwrap import shorten
from typing import assert_never

from agentic._callables import function_name
from agentic.flow import adapters, nodes
from agentic.flow.nodes import Node


def title_of(node: Node) -> str:
    """What `node` does, in a few words. Durable runs store it, so its wording is fixed."""
    match node:
        case nodes.Arr(test) if isinstance(test, adapters.Keep | adapters.Gate):
            return f"{test.kind} {test.threshold:g}"
        case nodes.Arr() | nodes.Act():
            return f"{node.kind} {function_name_of(node)}"
        case nodes.Draft(brief):
            verb = "converse" if brief.is_chat else node.kind
            return f"{verb} {brief.output.name} {_quoted(brief.instruction)}"
        case nodes.Judge(questions):
            return f"{node.kind} {_quoted(questions.asked[0].text)}"
        case nodes.WaitFor():
            return f"{node.kind} {_quoted(node.question)}"
        case nodes.Recurse(target):
            return f"{node.kind} {target.owner.name}"
        case nodes.Pass() | nodes.Wrap() | nodes.Seq() | nodes.Noted() | nodes.Each():
            return node.kind
        case nodes.Fanout() | nodes.Split() | nodes.First() | nodes.Choose() | nodes.Route():
            return node.kind
        case nodes.Repeat() | nodes.Loop() | nodes.Workflow() | nodes.Recursive():
            return node.kind
        case nodes.Catch() | nodes.Retry() | nodes.Timeout() | nodes.OrElse():
            return node.kind
        case _:
            assert_never(node)


def function_name_of(step: nodes.Arr | nodes.Act) -> str:
    """The name of the user's own function in `step`."""
    return function_name(adapters.inner_function(step.function))


def is_glue(kind: str, *, is_named: bool) -> bool:
    """Whether a step only reshapes its value, so that views and traces may leave it out."""
    return kind in ("arr", "wrap") and not is_named


def _quoted(text: str) -> str:
    short = shorten(text[:200], 50, placeholder="…")
    # Chinese, Thai or a URL has no space to cut at.
    return f'"{text.strip()[:49]}…"' if short == "…" else f'"{short}"'
