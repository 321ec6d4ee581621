"""A type's graph as JSON Schema: strict and portable for a model, or ordinary for people."""

import re
from collections import Counter
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from datetime import date, datetime, time
from enum import Enum
from typing import Any, TypeAlias
from uuid import UUID

from pydantic_core import to_json

from agentic.contracts.bounds import annotate, describe
from agentic.contracts.encoding import keyed_by_text
from agentic.contracts.fields import layout_of
from agentic.contracts.freeform import text_words
from agentic.contracts.graph import (
    JSON_TYPES,
    Anything,
    Constants,
    Constrained,
    Converted,
    Definition,
    Entries,
    Field,
    Fixed,
    JsonText,
    Many,
    Member,
    Node,
    OneOf,
    Record,
    Scalar,
    bare,
    free_name,
    kinds,
)
from agentic.contracts.json_schema import Schema, closed_object, compact, map_subschemas
from agentic.contracts.narrowing import narrow
from agentic.contracts.options import label_of
from agentic.contracts.scalars import UNCHECKED

_Tag: TypeAlias = tuple[str, str | None] | None
"""The property that leads a record, and its value unless that is the user's own."""

_DEFS = "#/$defs/"
_WORTH_A_REFERENCE = 400  # bytes


def is_object(node: Node) -> bool:
    """Whether a model writes `node` as an object, so that it needs no wrapper at the root."""
    node = bare(node)
    return (
        is_object(node.inner) if isinstance(node, Converted) else isinstance(node, Record | Fixed)
    )


def schema_of(node: Node, *, wire: bool, hooks: bool = True, explicit: bool = False) -> Schema:
    """The schema of `node`. An `explicit` one has each rule as a keyword, portable or not."""
    writer = _SchemaWriter(wire, hooks, explicit)
    root = writer.schema(node)
    return writer.finish(closed_object({"value": root}) if wire and not is_object(node) else root)


def dump_schema_of(node: Node) -> Schema:
    """The schema of all that is written for `node` in the natural form."""
    writer = _DumpSchemaWriter(wire=False, hooks=False, explicit=False)
    return writer.finish(writer.schema(node))


class _SchemaWriter:
    def __init__(self, wire: bool, hooks: bool, explicit: bool) -> None:
        self.wire = wire
        self.hooks = hooks
        self.explicit = explicit
        self.names: dict[tuple[Definition, _Tag], str] = {}
        self.definitions: dict[str, Schema] = {}
        self.uses: Counter[str] = Counter()
        self.recursive: set[str] = set()

    def schema(self, node: Node, tag: _Tag = None) -> Schema:
        match node:
            case Scalar():
                return {"type": node.type}
            case Constants():
                return _constants(node, node.wire if self.wire else node.plain)
            case Many():
                array = {"type": "array", "items": self.schema(node.item)}
                if not issubclass(node.cls, AbstractSet):
                    return array
                return describe(array, last="No item twice.") | self.stated(uniqueItems=True)
            case Fixed():
                items = [self.schema(item) for item in node.items]
                if self.wire:
                    return closed_object(dict(zip(node.keys, items, strict=True)))
                size = {"type": "array", "minItems": len(items), "maxItems": len(items)}
                return size | {"prefixItems": items} if items else size
            case Entries():
                return self.entries(node)
            case Record():
                return self.record(node, tag)
            case OneOf():
                arms = [self.member(node, member) for member in node.members]
                return _any_of(arms + [{"type": "null"}] * node.nullable)
            case JsonText():
                text = {"type": "string", "description": _text_about(node.content)}
                return text | self.stated(contentSchema=node.content)
            case Converted():
                return self.schema(node.inner)
            case Constrained():
                return self.constrained(node, tag)
            case Definition():
                return self.reference(node, tag)
            case Anything():
                return {}

    def stated(self, **keywords: object) -> Schema:
        return keywords if self.explicit else {}

    def constrained(self, node: Node, tag: _Tag) -> Schema:
        keywords: Schema = {}
        hooked: list[Schema] = []
        while isinstance(node, Constrained):
            keywords = {**node.keywords, **keywords}
            hooked += [dict(node.hooked)] if node.hooked and self.hooks else []
            node = node.inner
        if self.explicit:
            unchecked: Schema = keywords.get(UNCHECKED, {})
            schema = self.schema(node, tag) | keywords | unchecked
            return schema | {"allOf": [*schema.get("allOf", ()), *hooked]}
        if isinstance(text := bare(node), JsonText):
            # Its bounds are on the data, and not on the string.
            content = {**text.content, **{k: v for rules in hooked[::-1] for k, v in rules.items()}}
            return {"type": "string"} | annotate({"description": _text_about(content)}, keywords)
        schema = annotate(self.schema(node, tag), keywords)
        for rules in hooked:
            schema = narrow(schema, rules, self.definitions)
        return schema

    def entries(self, node: Entries) -> Schema:
        value = self.schema(node.value)
        if self.wire or not keyed_by_text(node):
            entry = closed_object({"key": self.schema(node.key), "value": value})
            array = {"type": "array", "items": entry, "description": "Each key at most once."}
            return array | self.stated(uniqueKeys=True)
        listed = isinstance(bare(node.key), Constants) and kinds(node.key) == {"string"}
        names = {"propertyNames": self.schema(node.key)} if listed else {}
        return {"type": "object", "additionalProperties": value, **names}

    def record(self, node: Record, tag: _Tag) -> Schema:
        layout = layout_of(node.cls)
        key, label = tag or (None, None)
        properties: Schema = {key: {"type": "string", "enum": [label]}} if key else {}
        for field in node.fields.values():
            properties[field.key] = self.field(field, is_tag=field.key == key)
        if self.wire:
            return describe(closed_object(properties), layout.about)
        required = [field.key for field in node.fields.values() if not field.optional]
        schema = {"type": "object", "properties": properties, "required": required}
        return describe(schema, layout.about)

    def field(self, field: Field, *, is_tag: bool) -> Schema:
        schema = self.schema(field.node)
        if not self.wire or is_tag or not field.null_is_default:
            return describe(schema, field.about)
        default = label_of(field.default) if isinstance(field.default, Enum) else field.default
        stated = (
            f", {to_json(default).decode()}" if type(default) in (str, int, float, bool) else ""
        )
        nullable = _any_of([schema, {"type": "null"}])
        return describe(nullable, field.about, f"Null takes the default{stated}.")

    def member(self, union: OneOf, member: Member) -> Schema:
        if not member.boxed:
            tag = (union.key, None if union.own_key else member.tag) if member.tag else None
            return self.schema(member.node, tag)
        label = {"type": "string", "enum": [member.tag]}
        return closed_object({union.key: label, "value": self.schema(member.node)})

    def reference(self, node: Definition, tag: _Tag) -> Schema:
        name = self.names.get((node, tag))
        if name is None:
            plain = re.sub(r"\W+", "_", node.name, flags=re.ASCII).strip("_") or "Type"
            name = self.names[node, tag] = free_name(plain, self.uses)
            self.uses[name] = 0
            self.definitions[name] = self.schema(node.inner, tag)
        elif name not in self.definitions:
            self.recursive.add(name)
        self.uses[name] += 1
        return {"$ref": _DEFS + name}

    def finish(self, root: Schema) -> Schema:
        """Write each definition in place, unless it is recursive, or large and used again."""
        inline: dict[str, Schema] = {}
        kept: dict[str, Schema] = {}

        def merged(reference: Schema, target: Schema) -> Schema:
            rest = {k: v for k, v in reference.items() if k not in ("$ref", "description")}
            return describe(target | rest, reference.get("description", ""))

        def resolve(schema: Schema) -> Schema:
            if "$ref" in schema:
                if (target := inline.get(schema["$ref"].removeprefix(_DEFS))) is not None:
                    return merged(schema, target)
                alone = {"$ref": schema["$ref"]}
                return merged(schema, {"anyOf": [alone]}) if len(schema) > 1 else alone
            return map_subschemas(schema, resolve)

        for name, definition in self.definitions.items():  # innermost first
            done = resolve(definition)
            shared = self.uses[name] > 1 and len(to_json(done)) > _WORTH_A_REFERENCE
            (kept if shared or name in self.recursive else inline)[name] = done
        while "$ref" in root:
            root = merged(root, self.definitions[root["$ref"].removeprefix(_DEFS)])
        return resolve(root) | ({"$defs": kept} if kept else {})


class _DumpSchemaWriter(_SchemaWriter):
    """Rules are only put into words. Writing doesn't check them, and a reader's patterns, formats
    and arithmetic aren't Python's: to JSON Schema, a time must have a zone."""

    def schema(self, node: Node, tag: _Tag = None) -> Schema:
        schema = super().schema(node, tag)
        if isinstance(node, Scalar) and node.cls is float:
            return _any_of([schema, {"type": "string", "enum": ["NaN", "Infinity", "-Infinity"]}])
        if isinstance(node, Scalar) and node.cls is bytes and node.encoding == "utf8":
            return _any_of([schema, closed_object({"base64": {"type": "string"}})])
        return schema

    def constrained(self, node: Node, tag: _Tag) -> Schema:
        keywords: Schema = {}
        while isinstance(node, Constrained):
            keywords, node = {**node.keywords, **keywords}, node.inner
        schema = self.schema(node, tag)
        ruled = annotate(schema, keywords)
        cls = node.cls if isinstance(node, Scalar) else None
        is_zoned = cls in (datetime, time) and keywords.get("tz_constraint") == "aware"
        kept = ("description", "format") if is_zoned or cls in (date, UUID) else ("description",)
        return schema | {key: ruled[key] for key in kept if key in ruled}


def _text_about(content: Mapping[str, Any]) -> str:
    return text_words(compact(content) if content else "")


def _any_of(arms: list[Schema]) -> Schema:
    flat = [each for arm in arms for each in (arm["anyOf"] if set(arm) == {"anyOf"} else [arm])]
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def _constants(node: Constants, spellings: tuple[Any, ...]) -> Schema:
    by_type: dict[str, list[object]] = {}
    for spelling in spellings:
        by_type.setdefault(JSON_TYPES[type(spelling)], []).append(spelling)
    arms: list[Schema] = [
        {"type": kind} if kind == "null" else {"type": kind, "enum": values}
        for kind, values in by_type.items()
    ]
    described = zip(spellings, node.listed.descriptions, strict=True)
    lines = "\n".join(f"{spelling}: {text}" for spelling, text in described if text)
    return describe(_any_of(arms), node.listed.about, lines)
