"""One walk over pydantic's core schema, giving a type's graph and a validator of JSON data.

The validator is pydantic's own, with every validator of the user's in place. It is changed only
so that it reads parsed JSON as it would read JSON text, and knows our tags and codecs.
"""

from collections import deque
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from operator import attrgetter
from typing import Any, ForwardRef

from pydantic import PydanticUserError
from pydantic_core import SchemaError, SchemaValidator, to_json

from agentic.contracts import unions, validators
from agentic.contracts.annotations import Core, core_of
from agentic.contracts.codecs import codec_of
from agentic.contracts.docstrings import class_doc
from agentic.contracts.faults import SECRETS, UNSEEN, path_text
from agentic.contracts.forms import type_name
from agentic.contracts.layouts import layout_of
from agentic.contracts.media import Document, Image
from agentic.contracts.nodes import (
    JSON_TYPES,
    Anything,
    Constants,
    Entries,
    Field,
    Fixed,
    Many,
    Member,
    Named,
    Node,
    Noted,
    OneOf,
    Record,
    Scalar,
    Via,
    bare,
    kinds,
)
from agentic.contracts.options import enumerate_values
from agentic.contracts.scalars import SCALARS, declared_schema, keywords_of, spelling
from agentic.errors import ContractError

_COLLECTIONS: Mapping[str, type] = {
    "list": list,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
}
_WRAPPERS = ("function-before", "function-after", "function-wrap", "custom-error", "default")
_ANY: Core = {"type": "any"}
_GIVE_A_CONTRACT = (
    "make it a dataclass or a pydantic model, or give it a `__contract__` classmethod"
)


@dataclass(frozen=True)
class Compiled:
    node: Node
    validator: SchemaValidator
    recursive_field: str | None
    has_decimals: bool
    has_secrets: bool
    has_redactions: bool


def compile_type(form: object, *, wire: bool) -> Compiled:
    """Compile `form` for a model to write (`wire`), or for people and files."""
    walk = _Walk(type_name(form), wire)
    try:
        node, core = walk.form(form)
        for union, _, _ in walk.unions:
            unions.flatten(union)
        for union, original, blank in walk.unions:
            unions.settle(union, original.get("discriminator"))
            blank.update(unions.validator(union, original))
        for named in walk.named.values():
            kinds(named)  # Never ends for a type that is nothing but itself.
        whole: Any = {"type": "definitions", "schema": core, "definitions": walk.definitions}
        # A model's ready-made validator would bypass every change made here.
        validator = SchemaValidator(whole, _use_prebuilt=False)
    except RecursionError:
        raise ContractError(
            f"{walk.root} has no contract: it is defined as itself, or nests without end"
        ) from None
    except SchemaError as error:
        raise ContractError(f"{walk.root} has no contract: {error}") from error
    found = walk.has_decimals, walk.has_secrets, walk.has_redactions
    return Compiled(node, validator, walk.recursive_field, *found)


class _Walk:
    def __init__(self, root: str, wire: bool) -> None:
        self.root = root
        self.wire = wire
        self.path: list[str | int] = []
        self.config: Mapping[str, Any] = {}
        self.originals: dict[str, Core] = {}
        self.named: dict[str, Named] = {}
        self.unfinished: set[str] = set()
        self.definitions: list[Core] = []
        self.unions: list[tuple[OneOf, Core, Core]] = []
        self.recursive_field: str | None = None
        self.has_decimals = False
        self.has_secrets = False
        self.has_redactions = False

    def refuse(self, problem: str) -> ContractError:
        return ContractError(f"{path_text(self.root, self.path)} has no contract: {problem}")

    def form(self, form: object) -> tuple[Node, Core]:
        if isinstance(form, str | ForwardRef):
            raise self.refuse("it is a string; pass the type itself, without quotes")
        if not (callable(form) or form is None or type(form).__module__.startswith("typ")):
            raise self.refuse("it is a value; pass its type")
        try:
            core = core_of(form)
        except NameError as error:
            raise self.refuse(
                f"an annotation in it names `{error.name}`, which isn't defined at run time; "
                "define or import that at the top of its module, outside `if TYPE_CHECKING`"
            ) from None
        except (PydanticUserError, SchemaError, SyntaxError, TypeError) as error:
            raise self.refuse(str(error).partition("\n\nFor further")[0]) from error
        return self.visit(core)

    def under(self, step: str | int, core: Core | None) -> tuple[Node, Core]:
        self.path.append(step)
        found = self.visit(core or _ANY)
        self.path.pop()
        return found

    def visit(self, core: Core) -> tuple[Node, Core]:
        if core["type"] == "definitions":
            self.originals |= {each["ref"]: each for each in core["definitions"]}
            return self.visit(core["schema"])
        if core["type"] == "definition-ref":
            node, changed = self.visit(self.originals[core["schema_ref"]])
        else:
            cls = _class_of(core)
            coded = cls is not None and codec_of(cls) is not None
            if coded or "ref" in core:
                return self.define(f"codec:{id(cls)}" if coded else core["ref"], core, cls)
            node, changed = self.structure(core)
        return _noted(node, keywords_of(core)), changed

    def define(self, ref: str, core: Core, cls: type | None) -> tuple[Node, Core]:
        if ref in self.unfinished:
            self.recursive_field = self.recursive_field or path_text(self.root, self.path)
        elif ref not in self.named:
            name = cls.__name__ if cls else ref.partition(":")[0].rpartition(".")[2]
            self.named[ref] = named = Named(name, Anything())
            self.unfinished.add(ref)
            if cls and (codec := codec_of(cls)):
                if self.wire and issubclass(cls, Image | Document):
                    raise self.refuse(f"a model can read {name} values but can't write them")
                inner, wire = self.form(codec.wire)
                about = "" if issubclass(cls, Image | Document) else class_doc(cls)
                named.inner = Via(cls, _noted(inner, {"description": about}), codec.encode)
                changed = validators.coded(cls, codec, wire)
            else:
                inner, changed = self.structure({k: v for k, v in core.items() if k != "ref"})
                named.inner = _noted(inner, keywords_of(core))
            # A union's schema is still blank, so it can't be copied to take the reference.
            self.definitions.append({"type": "default", "schema": changed, "ref": ref})
            self.unfinished.remove(ref)
        return self.named[ref], {"type": "definition-ref", "schema_ref": ref}

    def structure(self, core: Core) -> tuple[Node, Core]:
        # Strictness is about JSON's own types: a strict date still arrives as a string.
        lax = core | {"strict": False}
        match kind := core["type"]:
            case _ if kind in SCALARS:
                return self.scalar(core)
            case "enum" | "literal":
                return self.constants(core)
            case _ if kind in _COLLECTIONS:
                item, changed = self.under("[]", core.get("items_schema"))
                return Many(_COLLECTIONS[kind], item), lax | {"items_schema": changed}
            case "tuple":
                return self.tuple_(lax)
            case "dict" | "ordered-dict" | "frozendict" | "counter":
                key, keys = self.under("[key]", core.get("keys_schema"))
                value, values = self.under("[]", core.get("values_schema"))
                node, changed = (
                    Entries(key, value),
                    lax | {"keys_schema": keys, "values_schema": values},
                )
                return node, validators.entries(node, changed)
            case "model" if core.get("root_model"):
                with self.configured(core):
                    inner, changed = self.visit(core["schema"])
                layout = layout_of(core["cls"])
                inner = _noted(inner, {"description": layout.about or layout.slots["root"].about})
                return Via(core["cls"], inner, attrgetter("root")), lax | {"schema": changed}
            case "model" | "dataclass" | "typed-dict" | "named-tuple" if "cls" in core:
                record = Record(core["cls"])
                with self.configured(core):
                    changed = self.fields(record, core)
                return record, changed if kind == "named-tuple" else changed | {"strict": False}
            case "nullable" | "union" | "tagged-union":
                return self.union(core)
            case "any" if not self.wire:
                return Anything(), core
            case "is-instance" if core["cls"] is Enum and not self.wire:
                return Anything(), core  # the bound of an unparametrised `Choice`
            case _:
                return self.custom(core)

    def scalar(self, core: Core) -> tuple[Node, Core]:
        cls, json_type, keywords = SCALARS[core["type"]]
        node = Scalar(cls, json_type, self.config.get("val_json_bytes", "utf8"))
        if cls is str:
            lengths = {key: self.config.get(f"str_{key}") for key in ("min_length", "max_length")}
            keywords = keywords_of(lengths)
        if cls not in JSON_TYPES:
            core = core | {"strict": False}
        if self.wire and core["type"] in ("float", "decimal"):
            core = core | {"allow_inf_nan": False}
        if core["type"] == "decimal":
            self.has_decimals = True
            return _noted(node, keywords if self.wire else {}), validators.decimals(core)
        return _noted(node, keywords), validators.binary(core) if cls is bytes else core

    def constants(self, core: Core) -> tuple[Node, Core]:
        # An enum's `members` repeats a member for each of its aliases.
        values = list(core["cls"]) if core["type"] == "enum" else core["expected"]
        node = Constants(
            core["cls"].__name__ if "cls" in core else "Literal", enumerate_values(values)
        )
        if any(type(label) not in JSON_TYPES for label in node.wire):
            raise self.refuse("a `Literal` may hold strings, numbers, booleans and enum members")
        if len({(type(label), label) for label in node.wire}) < len(values):
            raise self.refuse("two of its options have one label; rename one of them")
        spellings = node.wire if self.wire else node.plain
        rule = f"Input should be one of {', '.join(to_json(s).decode() for s in spellings)}"
        core = core | {"strict": False} if core["type"] == "enum" else core
        worded = {"custom_error_type": "option", "custom_error_message": rule}
        return node, validators.constants(node, {"type": "custom-error", "schema": core, **worded})

    def tuple_(self, core: Core) -> tuple[Node, Core]:
        variadic = "variadic_item_index" in core
        if variadic and len(core["items_schema"]) > 1:
            raise self.refuse("it mixes fixed and repeated items; use a record that holds a list")
        found = [self.under("[]" if variadic else i, c) for i, c in enumerate(core["items_schema"])]
        node = Many(tuple, found[0][0]) if variadic else Fixed([node for node, _ in found])
        return node, core | {"items_schema": [changed for _, changed in found]}

    def union(self, core: Core) -> tuple[Node, Core]:
        def member(choice: Any) -> Member:
            return Member(*self.visit(choice[0] if type(choice) is tuple else choice))

        if core["type"] == "nullable":
            members, original = [member(core["schema"])], core
        elif core["type"] == "union":
            members = list(map(member, core["choices"]))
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

    def fields(self, record: Record, core: Core) -> Core:
        if "schema" in core:  # the class itself, or a validator of the whole record
            return core | {"schema": self.fields(record, core["schema"])}
        extra = core.get("extra_behavior") or self.config.get("extra_fields_behavior")
        record.open = extra == "allow"
        self.has_redactions |= layout_of(record.cls).redacts
        listed: Any = core["fields"]
        if type(core["fields"]) is dict:
            return core | {
                "fields": {name: self.field(record, name, f) for name, f in listed.items()}
            }
        return core | {"fields": [self.field(record, f["name"], f) for f in listed]}

    def field(self, record: Record, name: str, core: Core) -> Core:
        slot = layout_of(record.cls).slots.get(name)
        inner = core["schema"]
        optional = inner["type"] == "default" or core.get("required") is False
        if core.get("init") is False or (self.wire and optional and slot and slot.unlisted):
            # The class fills it in, so its type needs no contract.
            return core | {
                "schema": inner | {"schema": _ANY} if inner["type"] == "default" else _ANY
            }
        node, changed = self.under(name, inner)
        paths = _alias_paths(core) if self.config.get("validate_by_alias", True) else []
        key = next((path[0] for path in paths if len(path) == 1), name)
        words = keywords_of(core)
        about = words.pop("description", slot.about if slot else "")
        default = None if slot and slot.excluded else inner.get("default")
        record.fields[key] = Field(name, key, _noted(node, words), about, optional, default)
        aliases = {"validation_alias": [*paths, [key]]} if paths and [key] not in paths else {}
        return core | {"schema": changed} | aliases

    def custom(self, core: Core) -> tuple[Node, Core]:
        """A validator around another schema, or a type that brings a schema of its own."""
        node: Node
        match kind := core["type"]:
            case _ if kind in _WRAPPERS:
                node, changed = self.visit(core["schema"])
                changed = core | {"schema": changed}
                maker = core.get("function", {}).get("function")
                if _makes_secrets(maker):
                    self.has_secrets = True
                    return Via(None, node, _same), validators.unveiled(changed)
                if kind == "default":
                    return node, changed
            case "lax-or-strict" if core["lax_schema"]["type"] in ("union", "function-plain"):
                node, changed = self.visit(core["strict_schema"])[0], core["lax_schema"]
            case "lax-or-strict":
                node, changed = self.visit(core["lax_schema"])
            case "json-or-python":
                node, changed = self.visit(core["json_schema"])
                if isinstance(bare(node), Scalar):
                    changed = validators.data_or_instance(changed, core["python_schema"])
            case "chain":
                node, first = self.visit(core["steps"][0])
                changed = core | {"steps": [first, *core["steps"][1:]]}
            case "json":
                return Via(None, Scalar(str, "string"), lambda v: to_json(v).decode()), core
            case _:
                return self.opaque(core), core
        if isinstance(bare(node), Scalar):
            node = _noted(node, {"format": declared_schema(core).get("format")})
            if "serialization" in core and not core["serialization"].get("is_field_serializer"):
                node = Via(None, node, spelling(core))
        return Noted(node, {}, validated=True), changed

    def opaque(self, core: Core) -> Node:
        kind = core["type"]
        if kind == "function-plain":
            declared = declared_schema(core)
            for cls, json_type, _ in SCALARS.values():
                if declared.get("type") == json_type:
                    scalar = _noted(Scalar(cls, json_type), keywords_of(declared))
                    return Via(None, scalar, spelling(core))
            if takes := core.get("json_schema_input_schema"):
                return self.visit(takes)[0]
            if not self.wire:
                return Anything()
            raise self.refuse(
                "its validator doesn't say what it takes; set `json_schema_input_type`"
            )
        if kind == "any":
            raise self.refuse(
                "it may be anything (`Any`, `object`, a free type variable or a container with no "
                "item type); name the type, as in `list[str]` or `dict[str, int]`"
            )
        if kind == "is-instance":
            raise self.refuse(f"{type_name(core['cls'])} is a plain class; {_GIVE_A_CONTRACT}")
        if kind == "generator":
            raise self.refuse("an iterable can be read only once; use `list` or `Sequence`")
        raise self.refuse("it is a function, a class or a marker, and not data; use a type of data")

    @contextmanager
    def configured(self, core: Core) -> Generator[None]:
        outer, self.config = self.config, core.get("config", self.config)
        yield
        self.config = outer


def _class_of(core: Core) -> type | None:
    """The class that `core` stands for, seen through the class's own validators."""
    if "ref" in core:
        while core["type"] in _WRAPPERS and "ref" not in core["schema"]:
            core = core["schema"]
    cls = core.get("cls")
    return cls if isinstance(cls, type) and core["type"] != "is-subclass" else None


def _makes_secrets(maker: object) -> bool:
    if isinstance(maker, type):
        return issubclass(maker, SECRETS)
    return getattr(maker, "__name__", "") == "validate_secret_value"  # that of `Secret[T]`


def _alias_paths(field: Core) -> list[list[Any]]:
    alias: Any = field.get("validation_alias")
    if isinstance(alias, str):
        return [[alias]]
    return [] if not alias else alias if type(alias[0]) is list else [alias]


def _noted(node: Node, keywords: Mapping[str, Any]) -> Node:
    stated = {key: value for key, value in keywords.items() if value not in (None, "")}
    return Noted(node, stated) if stated else node


def _same(value: object) -> object:
    return value
