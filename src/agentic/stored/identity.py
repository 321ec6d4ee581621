"""What makes a step the same step, to a recording and to a durable run.

The two say the same facts in different words, and stored hashes depend on both wordings.
"""

from collections.abc import Callable
from hashlib import sha256
from operator import attrgetter
from typing import assert_never

from agentic._callables import function_name
from agentic.contracts import Json, Media, Shape, Shown
from agentic.flow import nodes
from agentic.flow.briefs import Brief
from agentic.stored.fingerprints import fingerprint
from agentic.stored.first_release import SORTED


def recorded_task(step: nodes.ModelStep) -> Json:
    """All that `step` asks whatever its input, as a recording spells it out."""
    if isinstance(step, nodes.Draft):
        brief = step.brief
        tools: list[Json] = [
            {"name": tool.name, "description": tool.description, "takes": tool.takes.schema}
            for tool in brief.tools
        ]
        task: dict[str, Json] = {
            "instruction": brief.instruction,
            "output": brief.output.schema,
            "tools": tools,
        }
        return task | _since_first_release(brief)
    questions: list[Json] = [
        {
            "kind": question.kind,
            "question": question.text,
            "options": dict(zip(question.labels, question.descriptions, strict=True)),
            "about": question.about,
        }
        for question in step.questions.asked
    ]
    return {"questions": questions}


def journal_identities(step: nodes.Effect) -> tuple[str, str | None]:
    """A durable run's fingerprint of `step`, and that of 0.1.0 unless it varied by hash seed."""
    identity = _fingerprint(step, attrgetter("schema"))
    if isinstance(step, nodes.Draft):
        shapes = [step.brief.output, *(tool.takes for tool in step.brief.tools)]
        if any(shape.released_schema is None for shape in shapes):
            return SORTED + identity, None
        if any(shape.restated for shape in shapes):
            return identity, _fingerprint(step, attrgetter("released_schema"))
    return identity, identity


def _fingerprint(step: nodes.Effect, schema: Callable[[Shape[object]], object]) -> str:
    match step:
        case nodes.Draft(brief):
            tools = [(tool.name, tool.description, schema(tool.takes)) for tool in brief.tools]
            more = _since_first_release(brief).items()
            return fingerprint("draft", brief.instruction, schema(brief.output), tools, *more)
        case nodes.Judge(questions):
            return fingerprint("judge", questions.asked)
        case nodes.WaitFor(answer, question):
            return fingerprint("wait", question, answer.name)
        case nodes.Act(function):
            return fingerprint("act", function_name(function))
        case _:
            assert_never(step)


def recorded_input(field: str, shown: Shown, glossary: Json) -> dict[str, Json]:
    """`shown` under the name `field`, with `glossary` standing for its own if it has one."""
    facts: dict[str, Json] = {field: shown.data}
    if shown.glossary:
        facts["glossary"] = glossary
    if shown.media:
        facts["media"] = list(map(_media_hash, shown.media))
    return facts


def _media_hash(media: Media) -> str:
    # A URL is hashed too, since its query may hold a credential.
    kind, content = ("url", media.url.encode()) if media.url else ("data", media.data or b"")
    return f"{media.media_type}, {kind} sha256:{sha256(content).hexdigest()[:32]}"


def _since_first_release(brief: Brief) -> dict[str, Json]:
    """Only what a step uses of these, so that other steps keep their hashes."""
    examples: list[Json] = [
        recorded_input("input", given, dict(given.glossary)) | {"answer": answer}
        for given, answer in brief.examples
    ]
    facts: dict[str, Json] = {"is_chat": brief.is_chat, "examples": examples}
    return {name: fact for name, fact in facts.items() if fact}
