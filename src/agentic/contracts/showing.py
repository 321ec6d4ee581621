"""A value as a model reads it. Types are erased by now, so each value's own class decides."""

from collections.abc import Callable, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from enum import Enum
from types import NoneType
from typing import Any, TypeAlias

from pydantic import PydanticUserError, RootModel, TypeAdapter, ValidationError
from pydantic_core import to_json

from agentic.contracts.codecs import codec_of
from agentic.contracts.docstrings import class_doc
from agentic.contracts.faults import MASK, SECRETS, Misfit, explain
from agentic.contracts.forms import converted, per_class
from agentic.contracts.layouts import is_record, layout_of, typed_dicts_in
from agentic.contracts.media import Document, Image, Media
from agentic.contracts.nodes import tag_key
from agentic.contracts.options import description_of, label_of, member_of
from agentic.contracts.scalars import scalar_base
from agentic.contracts.types import Codec, Json
from agentic.contracts.writing import float_data, set_order
from agentic.errors import AgenticError, ContractError

MAX_DEPTH = 100
_AS_THEY_ARE = frozenset((int, bool, NoneType))
_ABSENT = object()


@dataclass(frozen=True)
class Shown:
    """A step's input or a tool's output, ready for a model."""

    data: Json
    glossary: Mapping[str, str] = field(default_factory=dict[str, str])
    """What the authors of the types in `data` wrote about them and their fields."""
    media: tuple[Media, ...] = ()
    """The images and documents that `data` refers to as attachments, counting from 1."""

    @property
    def text(self) -> str:
        """`data` as compact JSON, and then the glossary."""
        # Not `cached_property`, which takes a lock for all instances on Python 3.11.
        text: str | None = self.__dict__.get("_text")
        if text is None:
            text = to_json(self.data).decode()
            if self.glossary:
                lines = [f"{term}: {words}" for term, words in self.glossary.items()]
                text = "\n- ".join([f"{text}\n\nWhat the names mean:", *lines])
            self.__dict__["_text"] = text
        return text


def show(value: object) -> Shown:
    """Encode `value` for a model. A `ContractError` names any field that has no contract."""
    if type(value) is str:
        return Shown(_text(value), {}, ())
    walk = _Walk()
    try:
        data = walk.show(value, MAX_DEPTH)
    except Misfit as misfit:
        raise ContractError(misfit.at(type(value).__name__)) from None
    return Shown(data, walk.glossary, tuple(walk.media))


class _Walk:
    __slots__ = ("glossary", "media")

    def __init__(self) -> None:
        self.glossary: dict[str, str] = {}
        self.media: dict[Media, int] = {}

    def show(self, value: Any, room: int) -> Any:
        cls: type[object] = value.__class__
        if cls is str:
            return _text(value)
        if cls in _AS_THEY_ARE:
            return value
        if not room:
            raise Misfit(f"the value holds itself, or nests more than {MAX_DEPTH} levels deep")
        return _rule_for(cls)(self, value, room - 1)


_Rule: TypeAlias = Callable[[_Walk, Any, int], object]


@per_class
def _rule_for(cls: type[Any]) -> _Rule:
    if issubclass(cls, Image | Document):
        return _attachment
    if codec := codec_of(cls):
        return _coded(cls, codec)
    if issubclass(cls, SECRETS):
        return lambda walk, value, room: MASK
    if issubclass(cls, Enum):
        return _member(cls)
    if issubclass(cls, BaseException):
        return _exception
    if is_record(cls):
        return _record(cls)
    if issubclass(cls, float):
        return lambda walk, value, room: float_data(value)
    if issubclass(cls, bytes | bytearray | memoryview):
        return _bytes
    if issubclass(cls, Mapping):
        return _mapping
    if issubclass(cls, AbstractSet):
        return _set
    if issubclass(cls, Sequence | ValuesView) and not issubclass(cls, str):
        return _sequence
    return _scalar(cls)


def _text(value: str) -> str:
    # Half a surrogate pair, as from a cut emoji or a badly encoded file name, can't be sent.
    return value if value.isascii() else value.encode(errors="backslashreplace").decode()


def _attachment(walk: _Walk, value: Media, room: int) -> object:
    number = walk.media.setdefault(value, len(walk.media) + 1)
    if isinstance(value, Document):
        return {"type": "Document", "attachment": number, "name": _text(value.name)}
    return {"type": "Image", "attachment": number}


def _coded(cls: type, codec: Codec[Any]) -> _Rule:
    name, about = cls.__name__, class_doc(cls)

    def rule(walk: _Walk, value: object, room: int) -> object:
        if about:
            walk.glossary[name] = about
        return {"type": name, "value": walk.show(codec.encode(value), room)}

    return rule


def _member(cls: type[Enum]) -> _Rule:
    def words(member: Enum) -> tuple[str, dict[str, str]]:
        label = label_of(member)
        terms = {cls.__name__: class_doc(cls), f"{cls.__name__}.{label}": description_of(member)}
        return label, {term: text for term, text in terms.items() if text}

    known = {member.name: words(member) for member in cls}

    def rule(walk: _Walk, value: Enum, room: int) -> object:
        label, terms = known.get(value.name) or words(value)
        walk.glossary.update(terms)
        return label

    return rule


def _exception(walk: _Walk, value: BaseException, room: int) -> object:
    # Pydantic's own message quotes the input, which may be secret.
    message = explain(value, secret=True) if isinstance(value, ValidationError) else str(value)
    if isinstance(value, AgenticError) and value.step:  # No model sees a step's name.
        message = message.removeprefix(f"{value.step}: ")
    return {"type": type(value).__name__, "message": _text(message)}


def _record(cls: type[Any]) -> _Rule:
    layout, name = layout_of(cls), cls.__name__
    slots = [slot for slot in layout.slots.values() if not slot.excluded]
    tag, terms = tag_key({slot.key for slot in slots}), _terms(cls, set())
    is_root, rewritten, serialized = issubclass(cls, RootModel), layout.rewritten, layout.serialized
    bare_enums = layout.bare_enums

    def rule(walk: _Walk, value: Any, room: int) -> object:
        walk.glossary.update(terms)
        if rewritten or is_root:
            inner = layout.serialize(value) if rewritten or serialized else value.root
            return {"type": name, "value": walk.show(inner, room)}
        own = layout.serialize(value) if serialized else None
        data: dict[str, object] = {tag: name}
        for slot in slots:
            item = getattr(value, slot.name, _ABSENT)
            if item is _ABSENT or (slot.exclude_if and slot.exclude_if(item)):
                continue
            if bare_enums and slot.name in bare_enums:
                item = converted(bare_enums[slot.name], item, member_of)
            item = own.get(slot.name, item) if own else item
            try:
                data[slot.key] = walk.show(slot.veiled(item) if slot.secret else item, room)
            except Misfit as misfit:
                raise misfit.under(slot.name) from None
        if extras := getattr(value, "__pydantic_extra__", None):
            fields = {key: item for key, item in data.items() if key != tag}
            fields |= walk.show(extras, room)
            return {tag_key(fields): name, **fields}
        return data

    return rule


def _terms(cls: type, seen: set[type]) -> dict[str, str]:
    """The glossary of a record's class, and of the TypedDicts that its fields declare."""
    seen.add(cls)
    layout = layout_of(cls)
    terms = {cls.__name__: layout.about}
    for slot in layout.slots.values():
        if not slot.excluded:
            terms[f"{cls.__name__}.{slot.key}"] = slot.about
            for inner in typed_dicts_in(slot):
                terms |= {} if inner in seen else _terms(inner, seen)
    return {term: words for term, words in terms.items() if words}


def _bytes(walk: _Walk, value: bytes, room: int) -> object:
    try:
        return str(value, "utf-8")
    except UnicodeDecodeError:
        raise Misfit("these bytes are not text; wrap them in an `Image` or a `Document`") from None


def _sequence(walk: _Walk, value: Sequence[object], room: int) -> object:
    items: list[object] = []
    try:
        for item in value:
            items.append(walk.show(item, room))
    except Misfit as misfit:
        raise misfit.under(len(items)) from None
    return items


def _mapping(walk: _Walk, value: Mapping[object, object], room: int) -> object:
    pairs: list[tuple[Any, object]] = []
    for key, item in value.items():
        shown = "[key]"
        try:
            shown = walk.show(key, room)
            pairs.append((shown, walk.show(item, room)))
        except Misfit as misfit:
            raise misfit.under(str(shown)) from None
    data = {str(key): item for key, item in pairs if type(key) in (str, int)}
    return data if len(data) == len(pairs) else [{"key": k, "value": v} for k, v in pairs]


def _set(walk: _Walk, value: AbstractSet[object], room: int) -> object:
    # Each item is shown apart, so that hash order reaches neither the glossary nor the media.
    shown: list[tuple[Any, _Walk, object]] = []
    for item in value:
        apart = _Walk()
        shown.append((apart.show(item, room), apart, item))

    def order(each: tuple[Any, _Walk, object]) -> tuple[object, ...]:
        media = [(m.data or b"", m.url or "", m.media_type) for m in each[1].media]
        return set_order(each[0]), media, list(each[1].glossary)

    items: list[object] = []
    for data, apart, item in sorted(shown, key=order):
        walk.glossary.update(apart.glossary)
        items.append(walk.show(item, room) if apart.media else data)
    return items


def _scalar(cls: type[Any]) -> _Rule:
    """Dates, decimals, paths, URLs and whatever else pydantic can write."""

    def refuse(walk: _Walk, value: object, room: int) -> object:
        raise Misfit(
            f"a value of type {cls.__name__} has no contract; use a dataclass, a pydantic model "
            "or a list, or give the class a `__contract__` classmethod"
        )

    if issubclass(cls, type):
        return refuse
    try:
        adapter = TypeAdapter[object](scalar_base(cls))
    except PydanticUserError:
        return refuse
    if adapter.core_schema["type"] == "any":
        return refuse

    def rule(walk: _Walk, value: object, room: int) -> object:
        try:
            data = adapter.serializer.to_python(value, mode="json", warnings=False)
        except ValueError:
            return refuse(walk, value, room)
        return walk.show(data, room)

    return rule
