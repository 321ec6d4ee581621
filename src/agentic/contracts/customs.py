"""Compiling a validator around another type, or a type that brings a schema of its own."""

from enum import Enum

from pydantic_core import to_json

from agentic.contracts import validators
from agentic.contracts.annotations import Core
from agentic.contracts.codecs import codec_of
from agentic.contracts.faults import SECRETS
from agentic.contracts.forms import type_name
from agentic.contracts.nodes import Anything, Node, Noted, Scalar, Via, bare
from agentic.contracts.scalars import SCALARS, declared_schema, keywords_of, spelling
from agentic.contracts.walk import Found, Walk, noted

_WRAPPERS = ("function-before", "function-after", "function-wrap", "custom-error")


def custom(walk: Walk, core: Core) -> Found:
    if scalar := _self_described(walk, core):
        return scalar, core
    match core["type"]:
        case kind if kind in _WRAPPERS:
            node, inner = walk.visit(core["schema"])
            changed = core | {"schema": inner}
            if _makes_secrets(core.get("function", {}).get("function")):
                walk.has_secrets = True
                return Via(None, node, lambda value: value), validators.unveiled(changed)
        case "lax-or-strict" if core["lax_schema"]["type"] in ("union", "function-plain"):
            # A path or an IP address, of which only the strict half says what it reads.
            node, changed = walk.visit(core["strict_schema"])[0], core["lax_schema"]
        case "lax-or-strict":
            node, changed = walk.visit(core["lax_schema"])
        case "json-or-python":
            node, changed = walk.visit(core["json_schema"])
            if isinstance(bare(node), Scalar):
                changed = validators.data_or_instance(changed, core["python_schema"])
        case "chain":
            node, first = walk.visit(core["steps"][0])
            changed = core | {"steps": [first, *core["steps"][1:]]}
            # Pydantic puts a pattern here if it follows a validator.
            for step in core["steps"][1:]:
                pattern = keywords_of(_unwrapped(step), walk.sets).get("pattern")
                node = noted(node, {"pattern": pattern})
        case "json":
            inner = declared_schema(core, walk.sets).get("contentSchema", {})
            node = Noted(Scalar(str, "string"), {"contentSchema": inner})
            return Via(None, node, lambda value: to_json(value).decode()), core
        case _:
            return _opaque(walk, core), core
    if isinstance(bare(node), Scalar):
        node = noted(node, {"format": declared_schema(core, walk.sets).get("format")})
        if "serialization" in core and not core["serialization"].get("is_field_serializer"):
            node = Via(None, node, spelling(core))
    return Noted(node, {}, validated=True), changed


def class_of(core: Core) -> type | None:
    """The class that `core` stands for, seen through the class's own validators."""
    core = _unwrapped(core) if "ref" in core else core
    cls = core.get("cls")
    return cls if isinstance(cls, type) and core["type"] != "is-subclass" else None


def _unwrapped(core: Core) -> Core:
    while core["type"] in _WRAPPERS and "ref" not in core["schema"]:
        core = core["schema"]
    return core


def _self_described(walk: Walk, core: Core) -> Node | None:
    """A scalar known only by the JSON Schema that its author gave it, as an `ObjectId` is."""
    inner = _unwrapped(core)
    coded = (cls := class_of(inner)) and codec_of(cls)
    unvalidated = inner is core and core["type"] != "function-plain"
    if coded or unvalidated or inner["type"] not in ("function-plain", "is-instance", "any"):
        return None
    declared = declared_schema(core, walk.sets)
    for cls, json_type, _ in SCALARS.values():
        if declared.get("type") == json_type:
            node = noted(Scalar(cls, json_type), keywords_of(declared, walk.sets))
            return Via(None, walk.hooked(node, core, whole=True), spelling(core))
    return None


def _opaque(walk: Walk, core: Core) -> Node:
    # What a `PlainValidator` says that it takes, or the type under a `SkipValidation`.
    for takes in core.get("json_schema_input_schema"), core.get("serialization", {}).get("schema"):
        if takes and takes["type"] != "any":
            return walk.visit(takes)[0]
    match core["type"]:
        case "any" | "function-plain" if not walk.wire:
            return Anything()
        case "is-instance" if core["cls"] is Enum and not walk.wire:
            return Anything()  # the bound of a `Choice` with no parameter
        case "any":
            problem = (
                "it may be anything (`Any`, `object`, a free type variable or a container with no "
                "item type); name the type, as in `list[str]` or `dict[str, int]`"
            )
        case "function-plain":
            problem = "its validator doesn't say what it takes; set `json_schema_input_type`"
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
    raise walk.refuse(problem)


def _makes_secrets(maker: object) -> bool:
    if isinstance(maker, type):
        return issubclass(maker, SECRETS)
    return getattr(maker, "__name__", "") == "validate_secret_value"  # that of `Secret[T]`
