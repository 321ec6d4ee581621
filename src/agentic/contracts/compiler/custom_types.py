"""Compiling a validator around another type, or a type that brings a schema of its own."""

from enum import Enum
from typing import Any

from pydantic_core import to_json

from agentic._pydantic.core_schemas import makes_a_secret
from agentic._pydantic.generating import Core
from agentic.contracts.annotations import UnknownType, undefined_name
from agentic.contracts.codecs import codec_of
from agentic.contracts.compiler import validators
from agentic.contracts.compiler.booleans import no_booleans_within, refuse_booleans
from agentic.contracts.compiler.constraints import bound_where_it_fits, text_rule_where_it_fits
from agentic.contracts.compiler.context import Context, Found, constrained
from agentic.contracts.compiler.coroutines import guarded_core
from agentic.contracts.faults import SECRETS, InvalidValue
from agentic.contracts.freeform import json_text
from agentic.contracts.graph import (
    Anything,
    Constrained,
    Converted,
    JsonText,
    Node,
    OneOf,
    Scalar,
    bare,
)
from agentic.contracts.parsing import parse_field
from agentic.contracts.scalars import SCALARS, declared_schema, keywords_of, spelling
from agentic.contracts.typeforms import type_name

_WRAPPERS = ("function-before", "function-after", "function-wrap", "custom-error")


def custom(context: Context, core: Core) -> Found:
    if scalar := _self_described(context, core) or from_text(context, core):
        return scalar, no_booleans_within(context, scalar, guarded_core(context, core))
    match core["type"]:
        case kind if kind in _WRAPPERS:
            node, inner = context.visit(core["schema"])
            changed = bound_where_it_fits(guarded_core(context, core)) | {"schema": inner}
            if makes_a_secret(core, SECRETS):
                context.has_secrets = True
                changed = validators.unwrapping_secrets(changed)
                return Converted(None, node, lambda value: value), changed
        case "lax-or-strict" if core["lax_schema"]["type"] in ("union", "function-plain"):
            # A path or an IP address, of which only the strict half says what it reads.
            node, changed = context.visit(core["strict_schema"])[0], core["lax_schema"]
            changed = no_booleans_within(context, node, changed)
        case "lax-or-strict":
            node, changed = context.visit(core["lax_schema"])
        case "json-or-python":
            node, changed = context.visit(core["json_schema"])
            if isinstance(bare(node), Scalar):
                changed = validators.data_or_instance(changed, core["python_schema"])
        case "chain":
            node, first = context.visit(core["steps"][0])
            in_union = isinstance(bare(node), OneOf)
            rest = (text_rule_where_it_fits(step, in_union=in_union) for step in core["steps"][1:])
            changed = core | {"steps": [first, *rest]}
            # Pydantic puts a pattern here if it follows a validator.
            for step in core["steps"][1:]:
                pattern = keywords_of(_unwrapped(step), context.sets).get("pattern")
                node = constrained(node, {"pattern": pattern})
        case "json":
            inner = declared_schema(core, context.sets).get("contentSchema", {})
            node = Constrained(Scalar(str, "string"), {"contentSchema": inner})
            node = Converted(None, node, lambda value: to_json(value).decode())
            return node, _checked_json(context, core)
        case _:
            node = _opaque(context, core)
            if isinstance(node, Anything | JsonText):
                return node, guarded_core(context, core)
            return node, no_booleans_within(context, node, guarded_core(context, core))
    if isinstance(bare(node), Scalar):
        node = constrained(node, {"format": declared_schema(core, context.sets).get("format")})
        if "serialization" in core and not core["serialization"].get("is_field_serializer"):
            node = Converted(None, node, spelling(core))
    return Constrained(node, {}, validated=True), changed


def class_of(core: Core) -> type | None:
    """The class that `core` stands for, seen through the class's own validators."""
    core = _unwrapped(core) if "ref" in core else core
    cls = core.get("cls")
    return cls if isinstance(cls, type) and core["type"] != "is-subclass" else None


def choices_of(union: Core) -> list[Core]:
    """A union's members, without their labels."""
    choices: list[Any] = union["choices"]
    return [choice if choice.__class__ is dict else choice[0] for choice in choices]


def from_text(context: Context, core: Core) -> Node | None:
    """A class that takes an instance, or else makes one from a string, as a ULID does."""
    inner, string = _unwrapped(core), Scalar(str, "string")
    serialization = core.get("serialization", {})
    if inner["type"] == "function-plain" or (inner["type"] == "is-instance" and inner is not core):
        # If it doesn't say what it reads, that is what it writes.
        writes = serialization.get("return_schema", serialization).get("type")
        silent = not any(each and each["type"] != "any" for each in _inputs(core))
        # A file may hold any JSON.
        is_data = not context.wire and inner["type"] == "function-plain"
        if writes in ("str", "to-string") and silent and not (is_data or _coded(inner)):
            return Converted(None, string, spelling(core))
    choices = choices_of(inner) if inner["type"] == "union" else []
    classes = [c["cls"] for c in choices if c["type"] == "is-instance" and not _coded(c)]
    for choice in choices if len(classes) == 1 and classes[0] is not Enum else ():
        text = _unwrapped(choice["steps"][0] if choice["type"] == "chain" else choice)
        converts = inner is not core or text is not choice
        if text["type"] == "str" and converts:
            keywords = {"format": classes[0].__name__.lower(), **keywords_of(text, context.sets)}
            return Converted(
                None, Constrained(string, keywords), spelling(core) if serialization else str
            )
    return None


def _checked_json(context: Context, core: Core) -> Core:
    """Pydantic parses and validates a `Json[...]` itself, so our checks go first."""
    if context.lenient:
        return core
    content = context.as_data(core.get("schema"))

    def check(text: object) -> object:
        try:
            if isinstance(text, str):
                refuse_booleans(content, parse_field(text))
        except InvalidValue as invalid:
            raise InvalidValue(invalid.at()) from None
        return text

    return validators.before(check, core)


def _coded(core: Core) -> bool:
    return bool((cls := class_of(core)) and codec_of(cls))


def _inputs(core: Core) -> list[Core | None]:
    """What a `PlainValidator` says that it takes, or the type under a `SkipValidation`."""
    return [core.get("json_schema_input_schema"), core.get("serialization", {}).get("schema")]


def _unwrapped(core: Core) -> Core:
    while core["type"] in _WRAPPERS and "ref" not in core["schema"]:
        core = core["schema"]
    return core


def _self_described(context: Context, core: Core) -> Node | None:
    """A scalar known only by the JSON Schema that its author gave it, as an `ObjectId` is."""
    inner = _unwrapped(core)
    unvalidated = inner is core and core["type"] != "function-plain"
    if (
        _coded(inner)
        or unvalidated
        or inner["type"] not in ("function-plain", "is-instance", "any")
    ):
        return None
    declared = declared_schema(core, context.sets)
    for cls, json_type, _ in SCALARS.values():
        if declared.get("type") == json_type:
            node = constrained(Scalar(cls, json_type), keywords_of(declared, context.sets))
            return Converted(None, context.hooked(node, core, whole=True), spelling(core))
    return None


def _opaque(context: Context, core: Core) -> Node:
    for takes in _inputs(core):
        if takes and takes["type"] != "any":
            return context.visit(takes)[0]
    match core["type"]:
        case "any" | "function-plain" if not context.wire:
            return Anything()
        case "is-instance" if core["cls"] is Enum and not context.wire:
            return Anything()  # the bound of a `Choice` with no parameter
        case "any":
            return json_text()
        case "function-plain":
            problem = "its validator doesn't say what it takes; set `json_schema_input_type`"
        case "is-instance" if isinstance(core["cls"], UnknownType):
            problem = undefined_name(core["cls"].__name__)
        case "is-instance" if issubclass(core["cls"], BaseException):
            problem = (
                f"{type_name(core['cls'])} is an exception, which a model can read but which is "
                "not data; turn it into a record or text, after a `.catch` with `.left(...)`"
            )
        case "is-instance":
            problem = (
                f"{type_name(core['cls'])} is a plain class; make it a dataclass or a pydantic "
                "model, or give it a `__contract__` classmethod"
            )
        case "generator":
            problem = "an iterable can be read only once; use `list` or `Sequence`"
        case _:
            problem = "it is a function, a class or a marker, and not data; use a type of data"
    raise context.refuse(problem)
