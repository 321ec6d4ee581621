"""A type as a small graph, from which its schemas, readers and writers all follow."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from types import NoneType
from typing import Any, TypeAlias

from agentic._pydantic.generating import Core
from agentic.contracts.options import Enumeration

JSON_TYPES: Mapping[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    dict: "object",
}


@dataclass(eq=False)
class Scalar:
    """One JSON string, number, boolean or null, which stands for an instance of `cls`."""

    cls: type
    type: str
    encoding: str = "utf8"
    """How bytes are spelled."""


@dataclass(eq=False)
class Constants:
    """An enum or a `Literal`."""

    name: str
    listed: Enumeration[Any]

    @cached_property
    def wire(self) -> tuple[Any, ...]:
        """How a model spells each value."""
        pairs = zip(self.listed.values, self.listed.labels, strict=True)
        return tuple(label if isinstance(value, Enum) else value for value, label in pairs)

    @cached_property
    def plain(self) -> tuple[Any, ...]:
        """How a file spells each value."""
        raw = tuple(v.value if isinstance(v, Enum) else v for v in self.listed.values)
        return raw if all(type(v) in (str, int, float, bool, NoneType) for v in raw) else self.wire

    def index(self, value: object, *, wire: bool = False) -> int | None:
        """Which constant `value` is or spells, forgiving letter case where that is safe."""
        places = self._wire_places if wire else self._places
        try:
            found = places.get((type(value), value))
        except TypeError:
            return None
        if found is None and isinstance(value, str):
            return self._folded.get(value.casefold())
        return found

    @cached_property
    def _places(self) -> dict[object, int]:
        return _places(self.wire) | _places(self.plain) | _places(self.listed.values)

    @cached_property
    def _wire_places(self) -> dict[object, int]:
        return self._places | _places(self.wire)

    @cached_property
    def _folded(self) -> dict[str, int | None]:
        folded: dict[str, int | None] = {}
        for index, label in enumerate(self.wire):
            if isinstance(label, str):
                folded[label.casefold()] = None if label.casefold() in folded else index
        return folded


@dataclass(eq=False)
class Many:
    """A list, a set or a tuple of any length."""

    cls: type
    item: Node


@dataclass(eq=False)
class Fixed:
    """A tuple of known length."""

    items: list[Node]

    @cached_property
    def keys(self) -> list[str]:
        return [f"item{place}" for place in range(1, len(self.items) + 1)]


@dataclass(eq=False)
class Entries:
    """A mapping."""

    key: Node
    value: Node


@dataclass(eq=False)
class Field:
    name: str
    key: str
    node: Node
    about: str
    optional: bool
    default: object = None
    """The default, if it is a constant worth stating."""

    @cached_property
    def null_is_default(self) -> bool:
        """Whether a model takes the default by writing null, which is no value of the field's."""
        return self.optional and "null" not in kinds(self.node)


@dataclass(eq=False)
class Record:
    """A pydantic model, a dataclass, a NamedTuple or a TypedDict."""

    cls: type[Any]
    fields: dict[str, Field] = field(default_factory=dict[str, Field])
    """By key."""
    extra: str = "ignore"
    """What it does with keys that it doesn't declare: also "allow" or "forbid"."""


@dataclass(eq=False)
class Member:
    """One arm of a union."""

    node: Node
    core: Core
    tag: str = ""
    """Empty if its JSON type tells it apart."""
    boxed: bool = False
    """It has no fields to put a tag among, so it travels as `{"type": tag, "value": ...}`."""


@dataclass(eq=False)
class OneOf:
    """A union. Its arms are settled last, as they may refer to types that are still being read."""

    members: list[Member]
    nullable: bool = False
    key: str = ""
    """The property that holds the tag."""
    own_key: bool = False
    """That property is a field of the user's."""


@dataclass(eq=False)
class Converted:
    """A value that `unwrap` turns into an `inner`, such as a class with `__contract__`."""

    cls: type | None
    inner: Node
    unwrap: Callable[[Any], object]


@dataclass(eq=False)
class JsonText(Converted):
    """Free-form data, which a model writes as a string of JSON."""

    content: Mapping[str, Any]
    """The JSON Schema of what the string holds."""


@dataclass(eq=False)
class Constrained:
    """Bounds or a description on `inner`, or a validator around it."""

    inner: Node
    keywords: Mapping[str, Any]
    validated: bool = False
    hooked: Mapping[str, Any] | None = None
    """What pydantic's JSON Schema hooks add, as JSON Schema."""


@dataclass(eq=False)
class Definition:
    """A type that may be used many times, or within itself."""

    name: str
    inner: Node


@dataclass(eq=False)
class Anything:
    """Any JSON data."""


Node: TypeAlias = (
    Scalar
    | Constants
    | Many
    | Fixed
    | Entries
    | Record
    | OneOf
    | Converted
    | Constrained
    | Definition
    | Anything
)


def bare(node: Node) -> Node:
    """`node` without its names and notes."""
    while isinstance(node, Constrained | Definition):
        node = node.inner
    return node


def kinds(node: Node) -> set[str]:
    """The JSON types that `node` may take, to a model or in a file. Integers count as numbers."""
    match node:
        case JsonText():  # Once it is parsed it may look like anything, so a union must tag it.
            return set(JSON_TYPES.values()) - ({"null"} if node.content else set[str]())
        case Constrained() | Definition() | Converted():
            return kinds(node.inner)
        case Scalar():
            return {"number" if node.type == "integer" else node.type}
        case Constants():
            return {kind_of(value) for value in node.wire + node.plain}
        case Many():
            return {"array"}
        case Fixed() | Entries():
            return {"array", "object"}
        case Record():
            return {"object"}
        case OneOf():
            each = ({"object"} if member.tag else kinds(member.node) for member in node.members)
            return set[str](["null"] if node.nullable else []).union(*each)
        case Anything():
            return set(JSON_TYPES.values())


def kind_of(data: object) -> str:
    """The JSON type of `data`, as `kinds` names it."""
    if isinstance(data, int | float) and not isinstance(data, bool):
        return "number"
    return JSON_TYPES.get(type(data), "")


def name_of(node: Node) -> str:
    """A short name for a tag or a message."""
    match node:
        case Definition() | Constants():
            return node.name
        case JsonText():
            return str(node.content.get("type", "JSON"))
        case Scalar(cls=cls) | Record(cls=cls) | Converted(cls=type() as cls):
            return cls.__name__
        case Constrained() | Converted():
            return name_of(node.inner)
        case Many():
            return f"{node.cls.__name__}[{name_of(node.item)}]"
        case Fixed():
            return f"tuple[{', '.join(map(name_of, node.items))}]"
        case Entries():
            return f"dict[{name_of(node.key)}, {name_of(node.value)}]"
        case OneOf():
            return " | ".join([name_of(m.node) for m in node.members] + ["None"] * node.nullable)
        case Anything():
            return "JSON"


def free_name(name: str, taken: Mapping[str, object] | set[str]) -> str:
    """`name`, or `name2` and so on if that is taken."""
    return next(
        n for i in range(1, len(taken) + 2) if (n := f"{name}{i if i > 1 else ''}") not in taken
    )


def tag_key(taken: Mapping[str, object] | set[str]) -> str:
    """The property that names a record's class: `type`, unless a user's field is that."""
    key = "type"
    while key in taken:
        key = f"_{key}"
    return key


def _places(values: tuple[Any, ...]) -> dict[object, int]:
    # With the type in the key, `True` is not `1`.
    return {(type(value), value): index for index, value in enumerate(values)}
