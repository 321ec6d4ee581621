"""Enumerations, described once for drafts and judgements alike."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, EnumType
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from typing_extensions import TypeForm

from agentic.contracts.docstrings import attribute_docs, class_doc
from agentic.contracts.typeforms import per_class, type_name, union_members
from agentic.errors import ContractError

T = TypeVar("T", covariant=True)
V = TypeVar("V")


class _OptionsType(EnumType):
    # Each text is swapped for its name before `Enum` sees it, or equal texts would be aliases.
    def __new__(cls, name: str, bases: tuple[type, ...], body: Any, **keywords: Any) -> Any:
        texts: dict[str, str] = {}
        renamed = cls.__prepare__(name, bases, **keywords)
        for key, value in body.items():
            if isinstance(value, str) and not key.startswith("_"):
                texts[key], value = value, key
            renamed[key] = value
        made: Any = super().__new__(cls, name, bases, renamed, **keywords)
        for key, member in made.__members__.items():
            if key not in texts:
                raise ContractError(
                    f"{name}.{key} needs a description as its value, and a name that doesn't "
                    f'start with "_": write `{key.lstrip("_")} = "When this option applies"`'
                )
            member._description = texts[key]
        return made


class Options(Enum, metaclass=_OptionsType):
    """An enum whose members are written with their descriptions. A member's value is its name.

    ```python
    class Groan(Options):
        "How loudly the room groans."

        MILD = "Barely a sound"
        LOUD = "Everyone hears it"
    ```
    """

    _value_: str
    _description: str

    @property
    def value(self) -> str:
        """The member's name."""
        return self._value_

    @property
    def description(self) -> str:
        """The text that the member was written with."""
        return self._description

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


@dataclass(frozen=True)
class Enumeration(Generic[T]):
    """The values of an enum or a `Literal`, in order, with the words that a model reads."""

    values: tuple[T, ...]
    labels: tuple[str, ...]
    descriptions: tuple[str, ...]
    """One for each value; empty where its author wrote none."""
    about: str


def enumeration_of(form: TypeForm[V]) -> Enumeration[V]:
    """List an enum, or a `Literal` of strings or enum members."""
    values: list[Any] = []
    for member in union_members(form):
        if isinstance(member, type) and issubclass(member, Enum):
            values += member
        elif get_origin(member) is Literal and all(
            isinstance(value, str | Enum) for value in get_args(member)
        ):
            values += get_args(member)
        else:
            raise ContractError(
                f"{type_name(form)} is no list of options: use a subclass of `Options`, "
                'an enum, or a `Literal` of strings, such as `Literal["bug", "praise"]`'
            )
    listed = enumerate_values(values)
    if len(set(listed.labels)) < len(values):
        raise ContractError(f"two options of {type_name(form)} have one label: rename one of them")
    return listed


def enumerate_values(values: Sequence[V]) -> Enumeration[V]:
    """The words for any constants, of which some may be enum members."""
    classes = dict.fromkeys(type(value) for value in values if isinstance(value, Enum))
    return Enumeration(
        tuple(values),
        tuple(label_of(value) if isinstance(value, Enum) else str(value) for value in values),
        tuple(description_of(value) if isinstance(value, Enum) else "" for value in values),
        " ".join(filter(None, map(class_doc, classes))),
    )


def label_of(member: Enum) -> str:
    """What a model calls a member: its value if the enum's values are text, else its name."""
    return str(member.value) if _has_text_values(type(member)) else member.name


def description_of(member: Enum) -> str:
    """What the member's author wrote about it."""
    if isinstance(member, Options):
        return member.description
    return attribute_docs(type(member)).get(member.name, "")


def member_of(cls: type, value: object) -> object:
    """The member whose value this is, if `cls` is an enum that has one; else `value`."""
    with suppress(ValueError):
        return cls(value) if issubclass(cls, Enum) else value
    return value


@per_class
def _has_text_values(cls: type[Enum]) -> bool:
    return all(isinstance(member.value, str) for member in cls)
