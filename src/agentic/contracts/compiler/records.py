"""Compiling models, dataclasses, NamedTuples and TypedDicts."""

from operator import attrgetter
from typing import Any

from agentic._pydantic.generating import Core
from agentic._pydantic.versions import runnable
from agentic.contracts.compiler.booleans import no_booleans_within
from agentic.contracts.compiler.context import ANY, Context, Found, constrained
from agentic.contracts.compiler.coroutines import guarded_core, refuse_async
from agentic.contracts.compiler.tables import is_table, stored_table, table
from agentic.contracts.compiler.validators import fields_first
from agentic.contracts.fields import FieldSpec, layout_of
from agentic.contracts.graph import (
    Converted,
    Entries,
    Field,
    Fixed,
    JsonText,
    Many,
    Node,
    OneOf,
    Record,
    bare,
)
from agentic.contracts.scalars import keywords_of
from agentic.contracts.sets import Attribute


def record(context: Context, core: Core) -> Found:
    node: Node
    outer, context.config = context.config, core.get("config", context.config)
    if core.get("root_model"):
        context.sets.within.append(Attribute(core["cls"], "root"))
        inner, root = context.visit(core["schema"])
        context.sets.within.pop()
        layout = layout_of(core["cls"])
        inner = constrained(inner, {"description": layout.about or layout.specs["root"].about})
        node, changed = Converted(core["cls"], inner, attrgetter("root")), core | {"schema": root}
    else:
        node = Record(core["cls"])
        changed = _fields(context, node, core)
    context.config = outer
    context.has_redactions |= layout_of(core["cls"]).redacts
    if core["type"] != "named-tuple":
        changed |= {"strict": False}
    changed = runnable(changed)
    if isinstance(node, Record) and is_table(node.cls) and not context.lenient:
        changed = stored_table(node, changed) if context.stored else table(changed)
    elif core.get("custom_init"):
        changed = _for_own_init(node, changed) if isinstance(node, Record) else changed
        changed = no_booleans_within(context, node, changed)
    return node, changed


def _for_own_init(node: Record, core: Core) -> Core:
    """A model's own `__init__` validates knowing no tags, codecs or tables, so those go first."""
    inner = core
    while "schema" in inner:
        inner = inner["schema"]
    fields: dict[str, Core] = {}
    for key, field in node.fields.items():
        if _needs_our_validator(field.node, set()):
            schema = inner["fields"][field.name]["schema"]
            # These run in `__init__`. A union's schema is still blank.
            while schema.get("type") in ("default", "function-after"):
                schema = schema["schema"]
            fields[key] = schema
    return fields_first(fields, core)


def _needs_our_validator(node: Node, seen: set[Node]) -> bool:
    node = bare(node)
    if node in seen:
        return False
    seen.add(node)
    parts: list[Node]
    match node:
        case JsonText():
            return False
        case Converted(cls=type()) | OneOf(members=[_, _, *_]):
            return True
        case Record() if is_table(node.cls):
            return True
        case OneOf():
            parts = [member.node for member in node.members]
        case Record():
            parts = [field.node for field in node.fields.values()]
        case Many():
            parts = [node.item]
        case Fixed():
            parts = node.items
        case Entries():
            parts = [node.key, node.value]
        case _:
            parts = []
    return any(_needs_our_validator(part, seen) for part in parts)


def _fields(context: Context, node: Record, core: Core) -> Core:
    if "schema" in core:  # the class itself, or a validator of the whole record
        return guarded_core(context, core) | {"schema": _fields(context, node, core["schema"])}
    node.extra = core.get("extra_behavior") or context.config.get("extra_fields_behavior", "ignore")
    listed: Any = core["fields"]
    if isinstance(core["fields"], list):
        return core | {"fields": [_field(context, node, each["name"], each) for each in listed]}
    return core | {"fields": {name: _field(context, node, name, listed[name]) for name in listed}}


def _field(context: Context, owner: Record, name: str, core: Core) -> Core:
    spec = layout_of(owner.cls).specs.get(name) or FieldSpec(name, name, "")
    inner = core["schema"]
    has_default = inner["type"] == "default"
    optional = has_default or core.get("required") is False
    if core.get("init") is False or (context.wire and optional and spec.unlisted):
        context.path.append(name)
        refuse_async(context, inner)
        context.path.pop()
        # The class fills it in, so its type needs no contract unless the default is validated.
        if has_default and inner.get("validate_default", context.config.get("validate_default")):
            return core | {"schema": context.under(name, inner)[1]}
        return core | {"schema": inner | {"schema": ANY} if has_default else ANY}
    context.sets.within.append(Attribute(owner.cls, name))
    node, changed = context.under(name, inner)
    words = keywords_of(core, context.sets)
    context.sets.within.pop()
    paths = _alias_paths(core) if context.config.get("validate_by_alias", True) else []
    key = next((path[0] for path in paths if len(path) == 1), name)
    about = words.pop("description", spec.about)
    default = None if spec.excluded or spec.secret else inner.get("default")
    node = context.hooked(constrained(node, words), core)
    owner.fields[key] = Field(name, key, node, about, optional, default)
    aliases = {"validation_alias": [*paths, [key]]} if paths and [key] not in paths else {}
    return core | {"schema": changed} | aliases


def _alias_paths(field: Core) -> list[list[Any]]:
    alias: Any = field.get("validation_alias")
    if isinstance(alias, str):
        return [[alias]]
    return [] if not alias else alias if type(alias[0]) is list else [alias]
