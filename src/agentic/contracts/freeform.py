"""Free-form data, such as a `dict[str, Any]`, has no strict schema: a model writes JSON text."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from agentic.contracts.faults import InvalidValue
from agentic.contracts.graph import Constrained, Definition, Entries, JsonText, Many, Node, Scalar
from agentic.contracts.json_schema import compact
from agentic.contracts.sets import SetSorter

OPENING = "A string of JSON"


def json_text(cls: type = object, content: Mapping[str, Any] | None = None) -> JsonText:
    return JsonText(cls, Scalar(str, "string"), _text_of, content or {})


def as_one_text(node: Many | Entries) -> Node:
    """A container of free-form data is one text, and not a text for each item."""
    item = _undescribed(node.item if isinstance(node, Many) else node.value)
    if not isinstance(item, JsonText):
        return node
    if isinstance(node, Many):
        items = {"items": item.content} if item.content else {}
        return json_text(node.cls, {"type": "array", **items})
    key = _undescribed(node.key)
    if isinstance(key, JsonText | Scalar) and key.cls in (object, str):
        values = {"additionalProperties": item.content} if item.content else {}
        return json_text(Mapping, {"type": "object", **values})
    return node


def text_words(schema: str) -> str:
    """What a model is told about JSON text, given the schema of its content if there is one."""
    return f"{OPENING} that fits the JSON Schema {schema}." if schema else f"{OPENING}."


def _undescribed(node: Node) -> Node:
    while isinstance(node, Definition) or (
        isinstance(node, Constrained) and not (node.keywords or node.hooked)
    ):
        node = node.inner
    return node


def _text_of(value: object) -> str:
    try:
        return compact(SetSorter().ordered(value, to_jsonable_python(value)))
    except (PydanticSerializationError, ValueError) as error:
        raise InvalidValue(f"expected JSON data: {error}") from None
