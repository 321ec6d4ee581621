"""A value as a model reads it. Its declared type hides what it can, and then its class decides."""

from collections.abc import Callable, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from enum import Enum
from types import NoneType
from typing import Any, TypeAlias

from pydantic import PydanticUserError, RootModel, TypeAdapter
from pydantic_core import to_json

from agentic._pydantic.classes import EXTRAS
from agentic.contracts.codecs import codec_of
from agentic.contracts.declared import Declared
from agentic.contracts.docstrings import class_doc
from agentic.contracts.encoding import float_data
from agentic.contracts.faults import MASK, SECRETS, InvalidValue, message_of
from agentic.contracts.fields import is_record, layout_of, typed_dicts_in
from agentic.contracts.foreign import converter_of, is_row
from agentic.contracts.graph import tag_key
from agentic.contracts.hiding import (
    ABSENT,
    Serialized,
    Typed,
    Visible,
    extras_type,
    hide,
    visible,
    wire_type,
)
from agentic.contracts.media import Document, Image, Media
from agentic.contracts.options import description_of, label_of, member_of
from agentic.contracts.scalars import scalar_base
from agentic.contracts.sets import set_order
from agentic.contracts.typeforms import converted, per_class
from agentic.contracts.types import Codec, Json
from agentic.errors import AgenticError, ContractError

MAX_DEPTH = 100
SOURCE = "_source"
_AS_THEY_ARE = frozenset((int, bool, NoneType))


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
        return Shown(sendable_text(value), {}, ())
    return Presenter().shown(value)


def preview(value: object) -> str:
    """`value` for a repr: as a model would read it, or else just its class."""
    try:
        return repr(show(value).data)
    except Exception:  # A repr must not fail, and a serializer may raise anything.
        return f"<{type(value.value if isinstance(value, Typed) else value).__name__}>"


class Presenter:
    """Shows one value, and gathers its glossary and its media."""

    __slots__ = ("glossary", "is_revised", "media")

    def __init__(self) -> None:
        self.glossary: dict[str, str] = {}
        self.media: dict[Media, int] = {}
        self.is_revised: bool = False
        """Whether a stored durable run may know the value in another form."""

    def shown(self, given: Any) -> Shown:
        value = given.value if (is_typed := type(given) is Typed) else given
        try:
            data = self.show(self.hide(value, given.type) if is_typed else value, MAX_DEPTH)
        except InvalidValue as invalid:
            raise ContractError(invalid.at(type(value).__name__)) from None
        shown = Shown(data, self.glossary, tuple(self.media))
        if self.is_revised:
            vars(shown)[SOURCE] = value  # No field, so it is never compared or stored.
        return shown

    def hide(self, value: object, known: Declared) -> object:
        hidden = hide(value, known)
        self.is_revised |= hidden is not value
        return hidden

    def view(self, usual: Visible) -> Visible:
        """What may be seen of a record whose fields' types hide something."""
        self.is_revised = True
        return usual

    def plain(self, value: object, convert: Callable[[Any], object]) -> object:
        self.is_revised |= is_row(type(value))
        return convert(value)

    def show(self, value: Any, room: int) -> Any:
        cls: type[object] = value.__class__
        if cls is str:
            return sendable_text(value)
        if cls in _AS_THEY_ARE:
            return value
        if not room:
            raise InvalidValue(
                f"the value holds itself, or nests more than {MAX_DEPTH} levels deep"
            )
        return _rule_for(cls)(self, value, room - 1)


_Rule: TypeAlias = Callable[[Presenter, Any, int], object]


@per_class
def _rule_for(cls: type[Any]) -> _Rule:
    if issubclass(cls, Image | Document):
        return _attachment
    if hasattr(cls, "__shown__"):  # A chat, of whose stored form a model reads only a part.
        return lambda presenter, value, room: presenter.show(value.__shown__(), room)
    if codec := codec_of(cls):
        return _coded(cls, codec)
    if cls is Serialized:
        return lambda presenter, value, room: presenter.show(value.data, room)
    if issubclass(cls, SECRETS):
        return lambda presenter, value, room: MASK
    if issubclass(cls, Enum):
        return _member(cls)
    if issubclass(cls, BaseException):
        return _exception
    if is_record(cls):
        return _record(cls)
    if convert := converter_of(cls):
        return lambda presenter, value, room: presenter.show(presenter.plain(value, convert), room)
    if issubclass(cls, float):
        return lambda presenter, value, room: float_data(value)
    if issubclass(cls, bytes | bytearray | memoryview):
        return _bytes
    if issubclass(cls, Mapping):
        return _mapping
    if issubclass(cls, AbstractSet):
        return _set
    if issubclass(cls, Sequence | ValuesView) and not issubclass(cls, str):
        return _sequence
    return _scalar(cls)


def sendable_text(value: str) -> str:
    """`value` with each half of a surrogate pair, as from a cut emoji, written as an escape."""
    return value if value.isascii() else value.encode(errors="backslashreplace").decode()


def _attachment(presenter: Presenter, value: Media, room: int) -> object:
    number = presenter.media.setdefault(value, len(presenter.media) + 1)
    if isinstance(value, Document):
        return {"type": "Document", "attachment": number, "name": sendable_text(value.name)}
    return {"type": "Image", "attachment": number}


def _coded(cls: type, codec: Codec[Any]) -> _Rule:
    name, about, wire = cls.__name__, class_doc(cls), wire_type(cls)

    def rule(presenter: Presenter, value: object, room: int) -> object:
        if about:
            presenter.glossary[name] = about
        return {
            "type": name,
            "value": presenter.show(presenter.hide(codec.encode(value), wire), room),
        }

    return rule


def _member(cls: type[Enum]) -> _Rule:
    def words(member: Enum) -> tuple[str, dict[str, str]]:
        label = label_of(member)
        terms = {cls.__name__: class_doc(cls), f"{cls.__name__}.{label}": description_of(member)}
        return label, {term: text for term, text in terms.items() if text}

    known = {member.name: words(member) for member in cls}

    def rule(presenter: Presenter, value: Enum, room: int) -> object:
        label, terms = known.get(value.name) or words(value)
        presenter.glossary.update(terms)
        return label

    return rule


def _exception(presenter: Presenter, value: BaseException, room: int) -> object:
    message = message_of(value)
    if isinstance(value, AgenticError) and value.step:  # No model sees a step's name.
        message = message.removeprefix(f"{value.step}: ")
    return {"type": type(value).__name__, "message": sendable_text(message)}


def _record(cls: type[Any]) -> _Rule:
    layout, name = layout_of(cls), cls.__name__
    keys = {spec.name: spec.key for spec in layout.specs.values() if not spec.excluded}
    tag, terms = tag_key(set(keys.values())), _terms(cls, set())
    is_root, rewritten, usual = issubclass(cls, RootModel), layout.rewritten, visible(cls)
    has_secrets, is_ordinary = bool(usual.secret_fields), usual.is_ordinary
    bare_enums = {k: hint for k, hint in layout.bare_enums.items() if k not in layout.serialized}

    def rule(presenter: Presenter, value: Any, room: int) -> object:
        presenter.glossary.update(terms)
        view = presenter.view(usual) if has_secrets else usual
        if rewritten or is_root:
            inner = view.rewritten(value) if rewritten else view.root(value)
            return {"type": name, "value": presenter.show(inner, room)}
        fields = None if is_ordinary else view.fields(value)
        data: dict[str, object] = {tag: name}
        for spec, key in keys.items():
            item = getattr(value, spec, ABSENT) if fields is None else fields.get(spec, ABSENT)
            if item is ABSENT:
                continue
            if bare_enums and spec in bare_enums:
                item = converted(bare_enums[spec], item, member_of)
            try:
                data[key] = presenter.show(item, room)
            except InvalidValue as invalid:
                raise invalid.under(spec) from None
        if extras := getattr(value, EXTRAS, None):
            del data[tag]
            data |= presenter.show(presenter.hide(extras, extras_type(cls)), room)
            return {tag_key(data): name, **data}
        return data

    return rule


def _terms(cls: type, seen: set[type]) -> dict[str, str]:
    """The glossary of a record's class, and of the TypedDicts that its fields declare."""
    seen.add(cls)
    layout = layout_of(cls)
    terms = {cls.__name__: layout.about}
    for spec in layout.specs.values():
        if not spec.excluded:
            terms[f"{cls.__name__}.{spec.key}"] = spec.about
            for inner in typed_dicts_in(spec):
                terms |= {} if inner in seen else _terms(inner, seen)
    return {term: words for term, words in terms.items() if words}


def _bytes(presenter: Presenter, value: bytes, room: int) -> object:
    try:
        return str(value, "utf-8")
    except UnicodeDecodeError:
        raise InvalidValue(
            "these bytes are not text; wrap them in an `Image` or a `Document`"
        ) from None


def _sequence(presenter: Presenter, value: Sequence[object], room: int) -> object:
    items: list[object] = []
    try:
        for item in value:
            items.append(presenter.show(item, room))
    except InvalidValue as invalid:
        raise invalid.under(len(items)) from None
    return items


def _mapping(presenter: Presenter, value: Mapping[object, object], room: int) -> object:
    pairs: list[tuple[Any, object]] = []
    for key, item in value.items():
        shown = "[key]"
        try:
            shown = presenter.show(key, room)
            pairs.append((shown, presenter.show(item, room)))
        except InvalidValue as invalid:
            raise invalid.under(str(shown)) from None
    data = {str(key): item for key, item in pairs if type(key) in (str, int)}
    return data if len(data) == len(pairs) else [{"key": k, "value": v} for k, v in pairs]


def _set(presenter: Presenter, value: AbstractSet[object], room: int) -> object:
    # Each item is shown apart, so that hash order reaches neither the glossary nor the media.
    shown: list[tuple[Any, Presenter, object]] = []
    for item in value:
        apart = type(presenter)()
        shown.append((apart.show(item, room), apart, item))

    def order(each: tuple[Any, Presenter, object]) -> tuple[object, ...]:
        media = [(m.data or b"", m.url or "", m.media_type) for m in each[1].media]
        return set_order(each[0]), media, list(each[1].glossary)

    items: list[object] = []
    for data, apart, item in sorted(shown, key=order):
        presenter.glossary.update(apart.glossary)
        presenter.is_revised |= apart.is_revised
        items.append(presenter.show(item, room) if apart.media else data)
    return items


def _scalar(cls: type[Any]) -> _Rule:
    """Dates, decimals, paths, URLs and whatever else pydantic can write."""

    def refuse(presenter: Presenter, value: object, room: int) -> object:
        raise InvalidValue(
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

    def rule(presenter: Presenter, value: object, room: int) -> object:
        try:
            data = adapter.serializer.to_python(value, mode="json", warnings=False)
        except ValueError:
            return refuse(presenter, value, room)
        return presenter.show(data, room)

    return rule
