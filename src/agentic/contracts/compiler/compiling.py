"""One walk over pydantic's core schema, giving a type's graph and a validator of JSON data.

The validator is pydantic's own, with every validator of the user's in place. It is changed only
so that it reads parsed JSON as it would read JSON text, and knows our tags and codecs.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Any, ForwardRef

from pydantic import PydanticUserError
from pydantic_core import SchemaError, SchemaValidator, to_json

from agentic._pydantic.generating import Core
from agentic._pydantic.versions import modernised, runnable, validator_of
from agentic.contracts import unions
from agentic.contracts.annotations import core_of, undefined_name
from agentic.contracts.codecs import codec_of
from agentic.contracts.compiler import validators
from agentic.contracts.compiler.booleans import no_boolean
from agentic.contracts.compiler.context import Context, Found, constrained
from agentic.contracts.compiler.coroutines import (
    guarded,
    guarded_core,
    refuse_async,
    refuse_functions,
)
from agentic.contracts.compiler.custom_types import choices_of, class_of, custom, from_text
from agentic.contracts.compiler.records import record
from agentic.contracts.compiler.union_validator import union_validator
from agentic.contracts.docstrings import class_doc
from agentic.contracts.faults import UNSEEN, path_text
from agentic.contracts.freeform import as_one_text
from agentic.contracts.graph import (
    JSON_TYPES,
    Anything,
    Constants,
    Converted,
    Definition,
    Entries,
    Fixed,
    Many,
    Member,
    Node,
    OneOf,
    Record,
    Scalar,
    bare,
    kind_of,
    kinds,
)
from agentic.contracts.media import Document, Image
from agentic.contracts.options import enumerate_values
from agentic.contracts.scalars import SCALARS, keywords_of
from agentic.contracts.typeforms import type_name
from agentic.errors import ContractError

_COLLECTIONS: Mapping[str, type] = {
    "list": list,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
}


@dataclass(frozen=True)
class Compiled:
    node: Node
    validator: SchemaValidator
    recursive_field: str | None
    has_decimals: bool
    has_secrets: bool
    has_redactions: bool
    has_sorted_sets: bool


def compile_type(
    form: object, *, wire: bool, stored: bool = False, lenient: bool = False
) -> Compiled:
    """Compile `form` for a model to write (`wire`), for people and files, or as it is `stored`.

    A `lenient` validator takes a truth value for a number, and checks no table's row.
    """
    context = _Compiler(type_name(form), wire=wire, stored=stored, lenient=lenient)
    try:
        node, core = context.form(form)
        for union, _, _ in context.unions:
            unions.flatten(union)
        for union, original, blank in context.unions:
            unions.settle(union, original.get("discriminator"))
            blank.update(union_validator(union, original))
        for named in context.named.values():
            kinds(named)  # Never ends for a type that is nothing but itself.
        whole: Any = {"type": "definitions", "schema": core, "definitions": context.definitions}
        # A model's ready-made validator would bypass every change made here.
        validator = validator_of(whole)
    except RecursionError:
        raise ContractError(
            f"{context.root} has no contract: it is defined as itself, or nests without end"
        ) from None
    except SchemaError as error:
        raise ContractError(f"{context.root} has no contract: {error}") from error
    found = (
        context.has_decimals,
        context.has_secrets,
        context.has_redactions,
        context.sets.has_sorted,
    )
    return Compiled(node, validator, context.recursive_field, *found)


class _Compiler(Context):
    def __init__(
        self, root: str, *, wire: bool, stored: bool = False, lenient: bool = False
    ) -> None:
        super().__init__(root, wire=wire, stored=stored, lenient=lenient)
        self.named: dict[str, Definition] = {}
        self.unfinished: set[str] = set()
        self.definitions: list[Core] = []
        self.unions: list[tuple[OneOf, Core, Core]] = []
        self.recursive_field: str | None = None

    def form(self, form: object) -> Found:
        if isinstance(form, str | ForwardRef):
            raise self.refuse("it is a string; pass the type itself, without quotes")
        if not (isinstance(form, type | None) or type(form).__module__.startswith("typ")):
            raise self.refuse("it is a value; pass its type")
        try:
            core = core_of(form)
        except NameError as error:
            raise self.refuse(undefined_name(error.name)) from None
        except (PydanticUserError, SchemaError, SyntaxError, TypeError) as error:
            raise self.refuse(str(error).partition("\n\nFor further")[0]) from error
        self.sets.within.append(form)
        found = self.visit(core)
        self.sets.within.pop()
        return found

    def visit(self, core: Core) -> Found:
        if core["type"] == "definitions":
            self.originals |= {each["ref"]: each for each in core["definitions"]}
            return self.visit(core["schema"])
        if core["type"] == "definition-ref":
            node, changed = self.visit(self.originals[core["schema_ref"]])
        else:
            cls = class_of(core := modernised(core))
            coded = cls is not None and codec_of(cls) is not None
            if coded or "ref" in core:
                return self.define(f"codec:{id(cls)}" if coded else core["ref"], core, cls)
            node, changed = self.structure(core)
        return self.hooked(constrained(node, keywords_of(core, self.sets)), core), changed

    def as_data(self, core: Core | None) -> Node:
        apart = _Compiler(path_text(self.root, self.path), wire=False)
        apart.originals = self.originals
        apart.named = dict(self.named)  # A type may hold itself as JSON text.
        return apart.visit(core)[0] if core else Anything()

    def define(self, ref: str, core: Core, cls: type | None) -> Found:
        if ref in self.unfinished:
            self.recursive_field = self.recursive_field or path_text(self.root, self.path)
        elif ref not in self.named:
            name = cls.__name__ if cls else ref.partition(":")[0].rpartition(".")[2]
            self.named[ref] = named = Definition(name, Anything())
            self.unfinished.add(ref)
            if cls and (codec := codec_of(cls)):
                is_media = Image in cls.__mro__ or Document in cls.__mro__
                if self.wire and is_media:
                    raise self.refuse(f"a model can read {name} values but can't write them")
                refuse_functions(self, codec.decode, codec.encode)
                inner, wire = self.form(codec.wire)
                about = "" if is_media else class_doc(cls)
                named.inner = Converted(
                    cls, constrained(inner, {"description": about}), codec.encode
                )
                changed = validators.coded(cls, guarded(self, codec.decode), wire)
            else:
                inner, changed = self.structure({k: v for k, v in core.items() if k != "ref"})
                named.inner = self.hooked(constrained(inner, keywords_of(core, self.sets)), core)
            # A union's schema is still blank, so it can't be copied to take the reference.
            self.definitions.append({"type": "default", "schema": changed, "ref": ref})
            self.unfinished.remove(ref)
        return self.named[ref], {"type": "definition-ref", "schema_ref": ref}

    def structure(self, core: Core) -> Found:
        refuse_async(self, core)
        # Strictness is about JSON's own types: a strict date still arrives as a string.
        lax = core | {"strict": False}
        match kind := core["type"]:
            case _ if kind in SCALARS:
                return self.scalar(core)
            case "enum" | "literal":
                return self.constants(core)
            case _ if kind in _COLLECTIONS:
                read = self.hashed if kind.endswith("set") else self.under
                item, changed = read("[]", core.get("items_schema"))
                changed = runnable(lax | {"items_schema": changed})
                return as_one_text(Many(_COLLECTIONS[kind], item)), changed
            case "tuple":
                return self.tuple_(lax)
            case "dict" | "ordered-dict" | "frozendict" | "counter":
                key, keys = self.hashed("[key]", core.get("keys_schema"))
                value, values = self.under("[]", core.get("values_schema"))
                node = Entries(key, value)
                changed = runnable(lax | {"keys_schema": keys, "values_schema": values})
                return as_one_text(node), validators.entries(node, changed)
            case "model" | "dataclass" | "typed-dict" | "named-tuple" if "cls" in core:
                return record(self, core)
            case "nullable" | "union" | "tagged-union" if not from_text(self, core):
                return self.union(core)
            case "default" | "missing-sentinel" if "schema" in core:
                inner, changed = self.visit(core["schema"])
                return inner, guarded_core(self, core) | {"schema": changed}
            case _:
                return custom(self, core)

    def scalar(self, core: Core) -> Found:
        cls, json_type, keywords = SCALARS[core["type"]]
        node = Scalar(cls, json_type, self.config.get("val_json_bytes", "utf8"))
        if cls is str:
            lengths = {key: self.config.get(f"str_{key}") for key in ("min_length", "max_length")}
            keywords = keywords_of(lengths, self.sets)
        elif cls is bytes and node.encoding != "utf8":
            keywords = {"format": node.encoding}
        if cls not in JSON_TYPES:
            core = core | {"strict": False}
        if self.wire and core["type"] in ("float", "decimal"):
            core = core | {"allow_inf_nan": False}
        if core["type"] == "decimal":
            self.has_decimals = True
            core = no_boolean(self, validators.decimals(core))
            return constrained(node, keywords if self.wire else {}), core
        if cls not in (str, bool, NoneType):
            core = validators.binary(core) if cls is bytes else no_boolean(self, runnable(core))
        return constrained(node, keywords), core

    def constants(self, core: Core) -> Found:
        # An enum's `members` repeats a member for each of its aliases.
        values = list(core["cls"]) if core["type"] == "enum" else core["expected"]
        node = Constants(
            core["cls"].__name__ if "cls" in core else "Literal", enumerate_values(values)
        )
        if not all(map(kind_of, node.wire)):
            raise self.refuse("a `Literal` may hold strings, numbers, booleans and enum members")
        if len(set(map(repr, node.wire))) < len(values):
            raise self.refuse("two of its options have one label; rename one of them")
        spellings = node.wire if self.wire else node.plain
        rule = f"Input should be one of {', '.join(to_json(s).decode() for s in spellings)}"
        core = core | {"strict": False} if core["type"] == "enum" else core
        worded = {"custom_error_type": "option", "custom_error_message": rule}
        return node, validators.constants(node, {"type": "custom-error", "schema": core, **worded})

    def tuple_(self, core: Core) -> Found:
        variadic = "variadic_item_index" in core
        if variadic and len(core["items_schema"]) > 1:
            raise self.refuse("it mixes fixed and repeated items; use a record that holds a list")
        found = [self.under("[]" if variadic else i, c) for i, c in enumerate(core["items_schema"])]
        node = (
            as_one_text(Many(tuple, found[0][0]))
            if variadic
            else Fixed([node for node, _ in found])
        )
        return node, core | {"items_schema": [changed for _, changed in found]}

    def union(self, core: Core) -> Found:
        def member(choice: Core) -> Member:
            return Member(*self.visit(choice))

        if core["type"] == "nullable":
            members, original = [member(core["schema"])], core
        elif core["type"] == "union":
            # `MISSING` is what a field holds when it is left out, so nobody writes it.
            members = [member(c) for c in choices_of(core) if c != {"type": "missing-sentinel"}]
            original = core | {"choices": [(each.core, UNSEEN) for each in members]}
        else:
            # Several values of a discriminator may lead to one member.
            alike = {
                tag: c.get("ref") or c.get("schema_ref") or id(c)
                for tag, c in core["choices"].items()
            }
            distinct = {alike[tag]: choice for tag, choice in core["choices"].items()}
            found = {key: member(choice) for key, choice in distinct.items()}
            members = list(found.values())
            original = core | {"choices": {tag: found[key].core for tag, key in alike.items()}}
        node, blank = OneOf(members, core["type"] == "nullable"), Core()
        self.unions.append((node, original, blank))
        return node, blank

    def hashed(self, step: str, core: Core | None) -> Found:
        """The type of a set's items or a mapping's keys."""
        node, changed = self.under(step, core)
        match bare(node):
            case Record(cls=cls) | Many(cls=cls) | Converted(cls=type() as cls) if (
                cls.__hash__ is None
            ):
                raise self.refuse(
                    f"{cls.__name__} can't be hashed; make it frozen, or use a list in place of "
                    "the set or the dict"
                )
            case _:
                return node, changed
