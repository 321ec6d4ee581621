"""A type as people and files write it: dicts are objects, and tuples are arrays."""

from codecs import BOM_UTF8
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic_core import PydanticSerializationError, to_json
from typing_extensions import TypeForm

from agentic.contracts.compiler.compiling import compile_type
from agentic.contracts.declared import declared
from agentic.contracts.decoding import parse, validate
from agentic.contracts.encoding import Encoder
from agentic.contracts.schemas import dump_schema_of, schema_of
from agentic.contracts.typeforms import per_type, type_name
from agentic.errors import DecodeError

T = TypeVar("T", covariant=True)
V = TypeVar("V")


class Plain(Generic[T]):
    """A type's natural JSON form. Get one from `plain_of`."""

    def __init__(self, form: object, *, stored: bool = False) -> None:
        self._compiled = compile_type(form, wire=False, stored=stored)
        self._declared = declared(form)
        self.form: object = form
        self.name: str = type_name(form)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Ordinary JSON Schema for what `load` reads. It is shared, so copy it to change it."""
        return schema_of(self._compiled.node, wire=False)

    @cached_property
    def dump_schema(self) -> dict[str, Any]:
        """Ordinary JSON Schema that whatever `dump` writes fits, if it `dumps_whole`."""
        return dump_schema_of(self._compiled.node)

    @property
    def dumps_whole(self) -> bool:
        """Whether `dump` masks, drops and rewrites nothing, so it keeps to `dump_schema`."""
        compiled = self._compiled
        return not (
            compiled.has_secrets or compiled.has_redactions or self._declared.contents.hides
        )

    def load(self, text: str | bytes) -> T:
        """Read JSON text, or raise `DecodeError`."""
        text = text.removeprefix("\ufeff") if isinstance(text, str) else text.removeprefix(BOM_UTF8)
        return self.accept(parse(self._compiled, text))

    def accept(self, value: object) -> T:
        """Take an instance or JSON-like data, or raise `DecodeError`."""
        accepted: T = validate(self._compiled, value)
        return accepted

    def dump(self, value: object, *, reveal: bool = False) -> bytes:
        """Write `value` as JSON, or raise `DecodeError`.

        Secrets are masked, excluded fields dropped and a record's serializers applied, unless
        `reveal` asks for the value as it is, to be stored and loaded again.
        """
        writer, known = Encoder(wire=False, reveal=reveal), None if reveal else self._declared
        data = writer.data(self._compiled.node, value, self.name, known)
        try:
            return to_json(data)
        except PydanticSerializationError:
            raise DecodeError(
                f"{self.name}: the value nests too deeply, or holds text that is not valid Unicode"
            ) from None

    def __repr__(self) -> str:
        return f"plain_of({self.name})"

    def __reduce__(self) -> tuple[object, ...]:
        return plain_of, (self.form,)


_cached = per_type(Plain[Any])


def plain_of(form: TypeForm[V]) -> Plain[V]:
    """Compile a type, once. `Any`, `object` and bare containers stand for JSON data."""
    return _cached(form)
