"""A tool's JSON Schema as a Python type, from which contracts derive the one strict schema.

The type decodes to the very arguments that the server expects. A part that has no strict form is
written by the model as JSON text. Types are put together at run time here, hence `Any`.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Union

from pydantic import AfterValidator, Field, WrapValidator
from typing_extensions import TypedDict

from agentic.contracts.faults import InvalidValue
from agentic.contracts.freeform import text_words
from agentic.contracts.graph import free_name
from agentic.contracts.json_schema import Schema
from agentic.contracts.parsing import parse_field
from agentic.contracts.scalars import UncheckedRules
from agentic.contracts.shape import ReleasedAs
from agentic.errors import ContractError
from agentic.integrations.mcp.checking import checker_of, fits_its_draft
from agentic.integrations.mcp.dialects import upgraded
from agentic.integrations.mcp.names import portable_names
from agentic.integrations.mcp.schemas import WORDED, SchemaDocument, merge

MAX_PARTS = 5000
"""How many values a tool's schema may describe, which is as many as any provider takes."""

_Annotated: Any = Annotated
_List: Any = list
_Dict: Any = dict
_Literal: Any = Literal
_NotRequired: Any = NotRequired
_TypedDict: Any = TypedDict
_Union: Any = Union


def _exact(number: object, as_float: Callable[[object], object]) -> object:
    return number if type(number) is int else as_float(number)


_JSON_TEXT = _Annotated[str, AfterValidator(parse_field)]
_SCALARS: Mapping[str, Any] = {
    "string": str,
    "integer": int,
    "number": _Annotated[float, WrapValidator(_exact)],
    "boolean": bool,
}
_OPENERS = ("patternProperties", "if", "dependentSchemas")


class _Part(NamedTuple):
    form: Any
    """The type of every value but null, or `None` if there is no other."""
    about: str = ""
    nullable: bool = False
    rules: Schema | None = None
    """The server's keywords that `about` puts into words, for `invented` to keep to."""

    @property
    def ruled(self) -> Any:
        return _Annotated[self.form, UncheckedRules(self.rules)] if self.rules else self.form

    @property
    def whole(self) -> Any:
        return _described(_Union[self.ruled, None] if self.nullable else self.ruled, self.about)


def arguments_of(schema: Schema) -> tuple[Any, str]:
    """The type of a tool's arguments, and what must be added to the tool's description."""
    try:
        current = upgraded(schema)
        check = checker_of(current)
        form, document = _translated(current, check)
    except InvalidValue as invalid:
        raise ContractError(invalid.at("arguments")) from None
    except RecursionError:
        raise ContractError("its schema is nested too deeply") from None
    if current != schema and fits_its_draft(schema):
        # A durable run that the first release stored knows the tool by its schema as it came.
        with suppress(InvalidValue, TypeError):  # That release couldn't offer the tool.
            released, as_given = _translated(schema, check)
            form = _Annotated[form, ReleasedAs(released)]
            document = as_given if as_given.quoted.keys() == document.quoted.keys() else document
    return form, document.definitions()


def _translated(schema: Schema, check: Callable[[object], object]) -> tuple[Any, SchemaDocument]:
    document = SchemaDocument(schema)
    # A tool that lists no arguments takes none.
    root = _Translator(document).part({"properties": Schema()} | schema, {"#"}, is_root=True)
    if root.form is None:
        raise InvalidValue("no arguments can fit its schema")
    form = _Annotated[root.whole, AfterValidator(check)]
    if document.quoted:  # `invented` follows them.
        form = _Annotated[form, UncheckedRules({"references": document.quoted})]
    return form, document


class _Translator:
    def __init__(self, document: SchemaDocument) -> None:
        self._document = document
        self._parts = 0
        self._shared: dict[tuple[str, str], _Part] = {}

    def part(self, given: Schema | bool, around: set[str], *, is_root: bool = False) -> _Part:
        """The type of `given`, which lies inside the references `around`."""
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise InvalidValue(f"the schema describes more than {MAX_PARTS:,} values")
        followed: set[str] = set()
        schema = self._document.flatten(given, followed)
        if followed & around:  # Not every provider takes a recursive schema.
            return self._as_text(given)
        if not followed:
            return self._flat(schema, around, is_root)
        about, key = schema.pop("description", ""), (min(followed), repr(schema))
        if key not in self._shared:
            self._shared[key] = self._flat(schema, around | followed, is_root)
        shared = self._shared[key]
        return shared._replace(about=f"{about}\n{shared.about}".strip())

    def _flat(self, schema: Schema, around: set[str], is_root: bool) -> _Part:
        if (values := [schema["const"]] if "const" in schema else schema.get("enum")) is not None:
            if any(type(value) in (dict, list) for value in values):
                return self._as_text(schema)
            others = tuple(value for value in values if value is not None)
            about = self._document.words(schema, "")
            return _Part(_Literal[others] if others else None, about, None in values)
        if arms := self._arms(schema):
            parts = [self.part(arm, around) for arm in arms]
            forms = [part for part in parts if part.form is not None]
            if len(forms) > 1 and any(part.form is _JSON_TEXT for part in forms):
                return self._as_text(schema)  # It could be taken for a string.
            about = self._document.words(_only(schema, "description", "default"), "")
            nullable = any(part.nullable for part in parts)
            if len(forms) == 1:
                return forms[0]._replace(
                    about=f"{about}\n{forms[0].about}".strip(), nullable=nullable
                )
            members = tuple(_described(part.ruled, part.about) for part in forms)
            return _Part(_Union[members] if members else None, about, nullable)
        implied = "object" if "properties" in schema else "array" if "items" in schema else ""
        kind = schema.get("type", implied)
        if kind == "null":
            return _Part(None, self._document.words(schema, kind), nullable=True)
        if kind == "object":
            form = self._object(schema, around, is_root)
        else:
            form = self._array(schema, around) if kind == "array" else _SCALARS.get(kind)
        if form is None:
            return self._as_text(schema)
        rules = {} if kind == "object" else _only(schema, *WORDED, "uniqueItems")
        return _Part(form, self._document.words(schema, kind), rules=rules)

    def _arms(self, schema: Schema) -> list[Schema]:
        """The alternatives of `schema`, each with what they have in common."""
        common = {k: v for k, v in schema.items() if k not in ("description", "default")}
        if type(schema.get("type")) is list:
            return [common | {"type": kind} for kind in schema["type"]]
        for keyword in ("anyOf", "oneOf"):
            arms = [self._document.flatten(arm, set()) for arm in schema.get(keyword, ())]
            # Arms that only add rules, such as which fields are required, are put into words.
            if any(_only(arm, "type", "properties", "enum", "const", "anyOf") for arm in arms):
                del common[keyword]
                return [merge(common, {"allOf": [arm]}) for arm in schema[keyword]]
        return []

    def _array(self, schema: Schema, around: set[str]) -> Any:
        if "prefixItems" in schema or type(items := schema.get("items", True)) is list:
            return None
        item = self._under("[]", items, around)
        return None if item.form in (None, _JSON_TEXT) else _List[item.whole]

    def _object(self, schema: Schema, around: set[str], is_root: bool) -> Any:
        required = dict.fromkeys(schema.get("required", ()))
        extra = schema.get("additionalProperties", schema.get("unevaluatedProperties"))
        if any(key in schema for key in _OPENERS) and (extra is not False or _OPENERS[0] in schema):
            extra = True
        properties = schema.get("properties", {})
        properties = properties | {k: extra or True for k in required if k not in properties}
        other = None if extra in (None, False) else self._under("[]", extra, around)
        if not properties and extra is not False and not is_root:
            return None if other is None or other.form is _JSON_TEXT else _Dict[str, other.whole]
        names, fields = portable_names(properties), dict[str, Any]()
        for key, name in names.items():
            part = self._under(key, properties[key], around)
            if name != key:
                part = part._replace(about=f"The argument {key!r}.\n{part.about}".strip())
            if part.form is not None or part.nullable:
                fields[name] = part.whole if key in required else _optional(part, properties[key])
            elif key in required:
                raise InvalidValue("it is required, but no value can fit it", key)
        others = free_name("other_properties", fields)
        if other is not None:
            fields[others] = _NotRequired[_Dict[str, other.whole]]
        title = re.sub(r"\W", "", schema.get("title", ""), flags=re.ASCII)
        record = _TypedDict(title or ("Arguments" if is_root else "Object"), fields)
        keys = {name: key for key, name in names.items()}
        return _Annotated[record, AfterValidator(partial(_restored, keys, others))]

    def _under(self, step: str, schema: Schema | bool, around: set[str]) -> _Part:
        try:
            return self.part(schema, around)
        except InvalidValue as invalid:
            raise invalid.under(step) from None

    def _as_text(self, given: Schema | bool) -> _Part:
        schema = dict(given) if isinstance(given, dict) else {}
        about, _ = schema.pop("description", ""), schema.pop("title", "")
        words = text_words(self._document.quote(schema) if schema else "")
        return _Part(_JSON_TEXT, f"{about}\n{words}".strip(), rules={"contentSchema": schema})


def _optional(part: _Part, schema: Schema | bool) -> Any:
    """A field that is left out when the model writes null."""
    null_is_default = isinstance(schema, dict) and schema.get("default", ...) is None
    if part.form is not None and (not part.nullable or null_is_default):
        return _NotRequired[_described(part.ruled, part.about)]
    # Sending null may mean something else than leaving it out, such as clearing a value.
    box = _TypedDict("Given", {"value": _Union[part.ruled, None]})
    unboxed = _Annotated[box, AfterValidator(lambda given: given["value"])]
    return _NotRequired[_described(unboxed, f'{part.about}\n{{"value": null}} sends null.'.strip())]


def _restored(keys: Mapping[str, str], others: str, fields: dict[str, Any]) -> object:
    named = {keys[name]: value for name, value in fields.items() if name != others}
    return {**fields.get(others, {}), **named}


def _described(form: Any, about: str) -> Any:
    return _Annotated[form, Field(description=about)] if about else form


def _only(schema: Schema, *keys: str) -> Schema:
    return {key: schema[key] for key in keys if key in schema}
