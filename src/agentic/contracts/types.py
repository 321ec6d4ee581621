"""Which types have a contract, as far as a type checker can tell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import Field, dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar
from uuid import UUID

from typing_extensions import TypeForm

A = TypeVar("A")
B = TypeVar("B")
O = TypeVar("O", covariant=True)

Json: TypeAlias = "Mapping[str, Json] | Sequence[Json] | str | int | float | bool | None"


class DataclassLike(Protocol):
    """Any dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]


class ModelLike(Protocol):
    """Any pydantic model."""

    @classmethod
    def model_json_schema(cls) -> dict[str, Any]: ...


class HasSchema(Protocol):
    """A class that gives pydantic a schema, as its URLs and secrets do."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any, /) -> object: ...


class HasContract(Protocol):
    """A class that writes its own contract."""

    @classmethod
    def __contract__(cls) -> "Codec[Any]": ...


class Items(Protocol[O]):
    """A covariant list. Unlike `Sequence`, it matches neither a `str` nor a pair."""

    def __iter__(self) -> Iterator[O]: ...
    def __len__(self) -> int: ...
    def reverse(self) -> None: ...


# `Mapping[str, object]` is the only way in for a TypedDict that every checker accepts.
Contract: TypeAlias = (
    DataclassLike
    | ModelLike
    | HasSchema
    | HasContract
    | Exception
    | Enum
    | str
    | int
    | float
    | date
    | time
    | timedelta
    | Decimal
    | Fraction
    | UUID
    | PurePath
    | Sequence["Contract"]
    | Items["Contract"]
    | AbstractSet["Contract"]
    | Mapping[str, object]
    | None
)
"""Any value that a model can read or write."""

K = TypeVar("K", bound=Contract)


class Codec(Generic[A]):
    """What `__contract__` returns: a type that has a contract, and the way there and back.

    ```python
    @classmethod
    def __contract__(cls) -> Codec[Self]:
        return Codec(str, cls.parse, str)
    ```
    """

    def __init__(
        self, wire: TypeForm[K], decode: Callable[[K], A], encode: Callable[[A], K]
    ) -> None:
        # The wire type is erased here; the signature has already tied the three together.
        self.wire: object = wire
        self.decode: Callable[[Any], A] = decode
        self.encode: Callable[[A], object] = encode


@dataclass(frozen=True)
class Left(Generic[O]):
    """The side that failed a test or holds an error."""

    value: O


@dataclass(frozen=True)
class Right(Generic[O]):
    """The side that passed a test or holds a result."""

    value: O


Either: TypeAlias = Left[A] | Right[B]
"""A `Left` or a `Right`, as `gate`, `branch` and `catch` give. Read it with `choose` or `match`."""
