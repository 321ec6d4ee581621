"""A type as a model writes it: one strict schema, and values in both directions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic_core import from_json, to_json
from typing_extensions import TypeForm

from agentic.contracts.compiler.compiling import compile_type
from agentic.contracts.decoding import parse, reader_of, validate
from agentic.contracts.encoding import Encoder
from agentic.contracts.schemas import is_object, schema_of
from agentic.contracts.typeforms import per_type, type_name
from agentic.contracts.types import Json
from agentic.errors import DecodeError

T = TypeVar("T", covariant=True)
V = TypeVar("V")

_WRITER = Encoder(wire=True, reveal=True)
_MASKING_WRITER = Encoder(wire=True, reveal=False)


@dataclass(frozen=True, eq=False)
class ReleasedAs:
    """Annotates a type that is built at run time with the one that the first release built."""

    form: object


class Shape(Generic[T]):
    """The contract of a draft's output or a tool's input. Get one from `shape_of`."""

    is_plain_text: bool = False
    """Whether the model is given no schema and writes no JSON, as in `converse(str)`."""

    def __init__(self, form: object, *, lenient: bool = False) -> None:
        self._compiled = compiled = compile_type(form, wire=True, lenient=lenient)
        self._is_lenient = lenient
        self._read = reader_of(compiled.node, {})
        self.form: object = form
        self.name: str = type_name(form)
        self.schema: dict[str, Any] = schema_of(compiled.node, wire=True)
        """Strict JSON Schema with an object at its root. It is shared, so copy it to change it."""
        self.wrapped: bool = not is_object(compiled.node)
        """Whether the value travels as `{"value": ...}`."""
        self.recursive_field: str | None = compiled.recursive_field
        """A field through which the type refers to itself."""

    @cached_property
    def released_schema(self) -> dict[str, Any] | None:
        """`schema` as the first release wrote it, or None if that depended on the hash seed."""
        if self._released_form is not self.form:
            return Shape[object](self._released_form).released_schema
        if self._compiled.has_sorted_sets:
            return None
        return schema_of(self._compiled.node, wire=True, hooks=False)

    @property
    def restated(self) -> bool:
        """Whether a run that the first release stored may know this type by another schema."""
        return self.released_schema != self.schema

    @cached_property
    def explicit_schema(self) -> dict[str, Any]:
        """`schema` for programs: each rule is a keyword, even one that no provider would take."""
        return schema_of(self._compiled.node, wire=True, explicit=True)

    @cached_property
    def lenient(self) -> "Shape[T]":
        """This contract as 0.1.0 decoded it, for the replies that its durable runs have taken."""
        return Shape(self._released_form, lenient=True)

    @property
    def _released_form(self) -> object:
        notes = getattr(self.form, "__metadata__", ())
        return next((note.form for note in notes if isinstance(note, ReleasedAs)), self.form)

    def decode(self, text: str | bytes) -> T:
        """Read JSON text written to `schema`. A `DecodeError` is fit to send back to the model."""
        data = parse(self._compiled, text, repeats=self._is_lenient)
        if self.wrapped:
            match data:
                case {"value": inner} if len(data) == 1:
                    data = inner
                case _:
                    raise DecodeError('Input should be an object with just the key "value"')
        value: T = validate(self._compiled, data, self._read, "value" if self.wrapped else "")
        return value

    def encode(self, value: object) -> Json:
        """What a model would write for `value`. Bounds and validators are left to `decode`."""
        data = _WRITER.data(self._compiled.node, value, self.name)
        return {"value": data} if self.wrapped else data

    def write(self, value: object) -> str:
        """The reply in which a model would give `value`."""
        return to_json(self.encode(value)).decode()

    def reveals_secret(self, value: object) -> bool:
        """Whether `write(value)` has something in it that no model may read."""
        node, name = self._compiled.node, self.name
        return _WRITER.data(node, value, name) != _MASKING_WRITER.data(node, value, name)

    def partial(self, text: str) -> Json:
        """The unchecked data so far in an unfinished reply, or None if there is none yet."""
        try:
            data: Json = from_json(
                text, allow_inf_nan=False, allow_partial="trailing-strings", cache_strings="keys"
            )
        except (ValueError, TypeError):
            return None
        if not isinstance(data, dict):
            return None
        return data.get("value") if self.wrapped else data or None

    def __repr__(self) -> str:
        return f"shape_of({self.name})"

    def __reduce__(self) -> tuple[object, ...]:
        return shape_of, (self.form,)


_cached = per_type(Shape[Any])


def shape_of(form: TypeForm[V]) -> Shape[V]:
    """Compile a type, once. A `ContractError` names any field that has no contract."""
    return _cached(form)
