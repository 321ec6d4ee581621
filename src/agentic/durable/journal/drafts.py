"""Drafts whose replies are decoded once, and which go on as they began after a deploy."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeAlias

from agentic.contracts import Shape
from agentic.flow import Agentic, nodes
from agentic.flow.agentic import Erased
from agentic.flow.briefs import Brief, ToolSpec, WorkedExample
from agentic.flow.nodes import Node
from agentic.flow.traversal import children, with_children
from agentic.stored.values import pack, unpack

Decode: TypeAlias = Callable[[Shape[object], str], object]


class JournalledText(str):
    """A model's output or a tool's arguments, whose value the journal may hold already."""

    read: Decode

    @classmethod
    def of(cls, text: str, read: Decode) -> Self:
        """`text`, to be decoded by `read`."""
        made = cls(text)
        made.read = read
        return made

    def __reduce__(self) -> tuple[object, ...]:
        return str, (str(self),)  # A copy is only text.


class _JournalledShape(Shape[object]):
    """The same contract, which leaves a `JournalledText` to its journal."""

    def __init__(self, shape: Shape[object]) -> None:
        vars(self).update(vars(shape))
        vars(self).pop("lenient", None)
        self._shape, self.is_plain_text = shape, shape.is_plain_text

    @cached_property
    def lenient(self) -> Shape[object]:
        return _JournalledShape(self._shape.lenient)

    def decode(self, text: str | bytes) -> object:
        if isinstance(text, JournalledText):
            return text.read(self._shape, str(text))
        return self._shape.decode(text)

    def write(self, value: object) -> str:
        return self._shape.write(value)


def with_journalled_drafts(flow: Erased) -> Agentic[Any, Any]:
    """`flow`, with the same steps in the same places, whose drafts can read a `JournalledText`."""
    return Agentic(_journalled(flow.node, {}), flow.depth, flow.size)


def _journalled(node: Node, made: dict[Node, Node]) -> Node:
    if node not in made:
        new = with_children(node, [_journalled(n, made) for n in children(node)])
        if isinstance(new, nodes.Draft):
            tools = tuple(replace(t, takes=_JournalledShape(t.takes)) for t in new.brief.tools)
            output = _JournalledShape(new.brief.output)
            new = replace(new, brief=replace(new.brief, output=output, tools=tools))
        made[node] = new
    return made[node]


def dump_brief(brief: Brief) -> str:
    """`brief` as a run keeps it, for a draft that a deploy finds half done."""
    tools = [(tool.name, tool.description, tool.takes.schema) for tool in brief.tools]
    examples = [(pack(given, "an example"), answer) for given, answer in brief.examples]
    return json.dumps([brief.instruction, brief.output.schema, tools, *examples])


def missing_tools(stored: str, brief: Brief) -> list[str]:
    """The tools of the `stored` brief that `brief` doesn't have."""
    names = {tool.name for tool in brief.tools}
    return [name for name, *_ in json.loads(stored)[2] if name not in names]


def load_brief(stored: str, brief: Brief) -> Brief:
    """`brief`, with the instruction, the tools and the examples that were `stored`."""
    instruction, schema, tools, *examples = json.loads(stored)
    takes = {tool.name: tool.takes for tool in brief.tools}
    specs = tuple(ToolSpec(name, text, _worded(takes[name], old)) for name, text, old in tools)
    worked = tuple(WorkedExample(unpack(given), answer) for given, answer in examples)
    return Brief(instruction, _worded(brief.output, schema), specs, worked, brief.is_chat)


def _worded(shape: Shape[object], old: dict[str, Any]) -> Shape[object]:
    """`shape` with its `old` schema, unless its fields have changed and replies must fit those."""
    if _wordless(old) != _wordless(shape.schema):
        return shape
    worded = _JournalledShape(shape)
    worded.schema = old
    return worded


def _wordless(schema: Any) -> object:
    if schema.__class__ is dict:
        said = schema.get("description").__class__ is str
        return {k: _wordless(v) for k, v in schema.items() if not (said and k == "description")}
    return [_wordless(part) for part in schema] if schema.__class__ is list else schema
