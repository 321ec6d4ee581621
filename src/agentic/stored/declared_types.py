"""The classes that a declared type mentions, and fitting a stored value to a type that changed."""

from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from itertools import repeat
from typing import Any, Literal, get_args, get_origin

from typing_extensions import is_typeddict

from agentic._pydantic.classes import generic_origin
from agentic.contracts.faults import InvalidValue
from agentic.contracts.fields import is_qualified, is_record, layout_of
from agentic.contracts.foreign import converter_of
from agentic.contracts.typeforms import per_class, per_type, type_name, union_members
from agentic.errors import ContractError
from agentic.stored.by_contract import contract_of, reason_for
from agentic.stored.records import defaults_of

# Every walk here is over values and types of any kind at all, hence `Any`.

_PROMOTED: dict[type, tuple[type, ...]] = {float: (float, int), complex: (complex, float, int)}
_members = per_type(union_members)


@per_class
def hints_in(cls: type) -> Mapping[str, object]:
    """The type of each field of a record or a TypedDict, as far as they can be resolved."""
    if not (is_record(cls) or is_typeddict(cls)):
        return {}
    try:
        specs = layout_of(cls).specs
    except (ContractError, NameError):
        return {}
    return {name: spec.hint for name, spec in specs.items() if not spec.is_computed}


def classes_in(form: object) -> list[type]:
    """Every class that `form` mentions, at any depth."""
    found: dict[Any, None] = {}
    pending, seen = [form], list[object]()
    while pending:
        for member in _members(pending.pop()):
            if member in seen:
                continue
            seen.append(member)
            cls, arguments = get_origin(member) or member, get_args(member)
            pending += map(type, arguments) if get_origin(member) is Literal else arguments
            if isinstance(cls, type) and not is_qualified(member) and cls not in found:
                found[cls] = None
                pending += hints_in(cls).values()
    return list(found)


def fits(form: object, value: object) -> bool:
    """Whether `value` and its items are of the classes that `form` says. No bound is checked."""
    return any(_fits(member, value) for member in _members(form))


def _fits(member: Any, value: Any) -> bool:
    cls, arguments = get_origin(member) or member, get_args(member)
    if cls is Literal:
        return any(type(each) is type(value) and each == value for each in arguments)
    if is_qualified(member):
        return fits(arguments[0], value)
    if is_typeddict(cls):
        hints, specs = hints_in(cls), layout_of(cls).specs
        return dict in value.__class__.__mro__ and all(
            fits(hint, value[name]) if name in value else not specs[name].is_required_key(cls)
            for name, hint in hints.items()
        )
    if cls is Any or not isinstance(cls, type) or getattr(cls, "_is_protocol", False):
        return True
    own: type = value.__class__
    if not issubclass(own, _PROMOTED.get(cls) or generic_origin(cls)):
        convert = converter_of(own)
        return convert is not None and _fits(member, convert(value))
    if not (arguments and cls.__module__.startswith(("builtins", "collections"))):
        return True
    return all(fits(*pair) for pair in _typed_items(cls, arguments, value))


def _typed_items(cls: type, arguments: tuple[Any, ...], value: Any) -> Iterator[tuple[Any, Any]]:
    if cls is tuple and arguments[-1] is not ...:
        yield from zip(arguments, value, strict=False)
        yield Literal[True], len(arguments) == len(value)
    elif issubclass(value.__class__, Collection):
        yield from zip(repeat(arguments[0]), value)
        if issubclass(cls, Mapping):
            yield from zip(repeat(arguments[1] if arguments[1:] else int), value.values())


def conformed(form: object, value: Any) -> object:
    """A freshly loaded `value`, with each part whose type has changed validated as the new one."""
    if not fits(form, value):
        try:
            return contract_of(form).accept(value)
        except Exception as error:
            raise InvalidValue(f"it is no {type_name(form)} ({reason_for(error)})") from error
    _conform_records(value)
    return value


def _conform_records(value: Any) -> None:
    cls: type = value.__class__
    if is_record(cls):
        for name, hint in hints_in(cls).items():
            if hasattr(value, name):
                _conform_field(value, name, hint)
    elif issubclass(cls, str | bytes | Enum):  # Each of these holds itself, as a flag does.
        return
    elif issubclass(cls, Collection) and not converter_of(cls):
        for item in value.values() if issubclass(cls, Mapping) else value:
            _conform_records(item)


def _conform_field(record: object, name: str, hint: object) -> None:
    old = getattr(record, name)
    default = defaults_of(type(record)).get(name)
    if default and default.factory is None and old is default.make({}):
        return  # A default need not be of its field's type.
    try:
        if (new := conformed(hint, old)) is not old:
            object.__setattr__(record, name, new)
    except InvalidValue as invalid:
        raise invalid.under(name) from None
    except AttributeError:
        raise InvalidValue(f"it is no {type_name(hint)}", name) from None
