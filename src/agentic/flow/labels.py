"""What to call a step that has no name."""

from textwrap import shorten

from agentic._callables import function_name
from agentic.flow import adapters, nodes
from agentic.flow.nodes import Node


def title_of(node: Node) -> str:
    """What `node` does, in a few words. Durable runs store it, so its wording is fixed."""
    if isinstance(node, nodes.Arr) and isinstance(node.function, adapters.Keep | adapters.Gate):
        return f"{node.function.kind} {node.function.threshold:g}"
    if isinstance(node, nodes.Arr | nodes.Act):
        return f"{node.kind} {function_name_of(node)}"
    if isinstance(node, nodes.Draft):
        return f"{node.kind} {node.brief.output.name} {_quoted(node.brief.instruction)}"
    if isinstance(node, nodes.Judge):
        return f"{node.kind} {_quoted(node.questions.asked[0].text)}"
    if isinstance(node, nodes.WaitFor):
        return f"{node.kind} {_quoted(node.question)}"
    if isinstance(node, nodes.Recurse):
        return f"{node.kind} {node.target.owner.name}"
    return node.kind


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
