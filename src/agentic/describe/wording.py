"""What every view says of a part, and which parts it leaves out."""

from typing import assert_never

from agentic.describe.parts import Part
from agentic.flow import labels
from agentic.flow.drafts import SUMMARISE
from agentic.questions import Question


def is_glue(part: Part) -> bool:
    """Whether `part` has no name and only reshapes the value."""
    is_named = bool(part.name or part.note)
    if part.kind == "line":
        return part.is_folded
    if part.kind == "each":
        return not is_named and only_glue(part)
    return labels.is_glue(part.kind, is_named=is_named)


def only_glue(part: Part) -> bool:
    """Whether there is nothing but glue directly inside `part`."""
    return all(map(is_glue, part.children))


def shown(part: Part) -> list[Part]:
    """The children to show. Glue is hidden, unless it is all that a branch or a body does."""
    work: list[Part] = [child for child in part.children if not is_glue(child)]
    if part.kind in ("workflow", "line"):
        return work
    return work or [child for child in part.children if child.kind != "wrap"]


def phrases(part: Part) -> list[str]:
    """What to say of `part` itself. A tree joins the phrases, and a diagram stacks them."""
    says_its_name = part.kind in ("arr", "act", "branch", "tool")
    said = _what(part) if says_its_name else [part.name, *_what(part)]
    said += part.model and f"(model {part.model})", part.using and f"(using {part.using})"
    return [phrase for phrase in (*said, part.note and f"({part.note})") if phrase]


def line(part: Part) -> str:
    """The phrases of `part` on one line."""
    return "  ".join(phrases(part))


def asking(question: Question) -> str:
    """A question with its kind."""
    kind = "yes/no" if question.kind == "yes_no" else f"{question.kind} of {len(question.labels)}"
    return f'{kind} "{question.text}"'


def on_errors(part: Part) -> str:
    """The errors that `part` handles, unless it handles them all."""
    return "" if part.errors == ("Exception",) else f" on {' | '.join(part.errors)}"


def _what(part: Part) -> list[str]:
    match part.kind:
        case "draft" | "wait_for":
            verb, count = "converse" if part.is_chat else part.kind, len(part.examples)
            examples = f"({count} example{'s' * (count > 1)})" if count else ""
            text = "(built-in summary prompt)" if part.text == SUMMARISE else f'"{part.text}"'
            return [f"{verb} {part.writes.name if part.writes else ''}", text, examples]
        case "compact":
            return [f"compact over {part.tokens:,} tokens"]
        case "judge":
            return ["judge", *map(asking, part.questions)]
        case "keep" | "gate":
            return [f"{part.kind} ≥ {_number(part.threshold)}", *map(asking, part.questions)]
        case "sequence":
            return [] if part.name else ["in order"]
        case "split":
            return ["both halves"]
        case "repeat_until":
            return [f"repeat_until {part.function}".rstrip()]
        case "catch":
            return [f"catch {' | '.join(part.errors)}"]
        case "retry":
            pause = f", delay {_number(part.seconds)} s" if part.seconds else ""
            return [f"retry {part.attempts}{on_errors(part)}{pause}"]
        case "timeout":
            return [f"timeout {_number(part.seconds)} s"]
        case "or_else":
            return [f"or_else{on_errors(part)}"]
        case "each" | "together" | "choose" | "route" | "wrap" | "loop" | "check":
            return [part.kind]
        case "workflow":
            return [f"workflow({part.value})"]
        case "line":
            return [f"{part.value} = {part.source}"]
        case "recursive":
            return ["recursive" if part.name == part.value else f"recursive {part.value}"]
        case "recurse":
            return [f"recurse into {part.value}"]
        case "arr" | "act" | "branch":
            return [part.kind, part.name or part.function]
        case "tool":
            errors = f"(errors {' | '.join(part.errors)})" if part.errors else ""
            return [f"tool {part.name}", f'"{part.text}"', errors]
        case _:
            assert_never(part.kind)


def _number(number: float | None) -> str:
    return str(number).removesuffix(".0")
