"""The few checks that we add to pydantic's, so that JSON data is read without loss."""

from base64 import b64decode
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from agentic._pydantic.generating import Core
from agentic.contracts.faults import SECRETS, UNSEEN, InvalidValue
from agentic.contracts.freeform import as_one_text
from agentic.contracts.graph import JSON_TYPES, Constants, Entries, bare, kind_of, kinds
from agentic.contracts.parsing import WrittenFloat


class _RecordKey(dict[Any, Any]):
    """A record's data in the place of a key, until it has been validated."""

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)


def before(function: Callable[[Any], object], core: Core) -> Core:
    return _function("before", function, core)


def after(function: Callable[[Any], object], core: Core) -> Core:
    return _function("after", function, core)


def wrap(function: Callable[[Any, Any], object], core: Core) -> Core:
    return _function("wrap", function, core)


def constants(node: Constants, core: Core) -> Core:
    """Take any spelling of a constant."""

    def find(value: object) -> object:
        index = node.index(value)
        if index is None and type(value) is bool:  # Pydantic would take it for 1 or 0.
            raise InvalidValue(core["custom_error_message"])
        return value if index is None else node.listed.values[index]

    return before(find, core)


def decimals(core: Core) -> Core:
    return before(lambda v: v.digits if type(v) is WrittenFloat else v, core)


def binary(core: Core) -> Core:
    """Take `{"base64": ...}`, which is how bytes that aren't text are written."""

    def read(value: Any) -> object:
        match value:
            case {"base64": str(text)}:
                return b64decode(text, validate=True)
            case _:
                return value

    return before(read, core)


def coded(cls: type, decode: Callable[[Any], object], wire: Core) -> Core:
    """Take an instance as it is, and anything else through the wire type."""
    decoded = after(decode, wire)
    return either(lambda value: isinstance(value, cls), {"type": "any"}, decoded)


def fields_first(fields: dict[str, Core], core: Core) -> Core:
    """Validate some of a dict's `fields` before `core` sees it."""
    each = {
        key: {"type": "typed-dict-field", "schema": fields[key], "required": False}
        for key in fields
    }
    first = {"type": "typed-dict", "fields": each, "extra_behavior": "allow"}
    return either(lambda v: type(v) is dict, {"type": "chain", "steps": [first, core]}, core)


def data_or_instance(data: Core, instance: Core) -> Core:
    return either(lambda v: type(v) in JSON_TYPES or type(v) is WrittenFloat, data, instance)


def unwrapping_secrets(core: Core) -> Core:
    """Take a secret where the text inside it is wanted."""

    def read(value: Any) -> object:
        return value.get_secret_value() if issubclass(type(value), SECRETS) else value

    return before(read, core)


def entries(node: Entries, core: Core) -> Core:
    """Take keys that JSON can't hold as they are, and lose none to an equal one."""
    key = bare(node.key)
    spelled = set(map(kind_of, key.plain)) if isinstance(key, Constants) else kinds(key)
    quoted, is_one_text = "string" not in spelled, as_one_text(node) is not node

    def read(original: Any, validate: Callable[[Any], Any]) -> object:
        given: Any = original
        if kind_of(original) == "array" and not is_one_text:
            given = mapping_of(original, None, None)
        elif quoted and kind_of(original) == "object":
            given = {_unquoted(key): item for key, item in given.items()}
        try:
            result = validate(given)
        except TypeError as error:
            if "unhashable type" not in str(error):
                raise
            raise InvalidValue(f"a key can't hold this: {error}") from None
        if len(result) < len(original):
            raise InvalidValue("two keys are equal; write each key once")
        return result

    return wrap(read, core)


def mapping_of(
    data: Any, read_key: Callable[[Any], Any] | None, read_value: Callable[[Any], Any] | None
) -> dict[Any, Any]:
    """The dict that an array of `{"key": ..., "value": ...}` stands for."""
    mapping: dict[Any, Any] = {}
    for index, entry in enumerate(data):
        try:
            match entry:
                case {"key": key, "value": value} if len(entry) == 2:
                    key = _hashable(read_key(key) if read_key else key)
                case _:
                    raise InvalidValue('Input should be an object with "key" and "value"')
            if key in mapping:
                raise InvalidValue("repeats an earlier key; write each key once")
            mapping[key] = read_value(value) if read_value else value
        except InvalidValue as invalid:
            raise invalid.under(index) from None
    return mapping


def _hashable(key: Any) -> object:
    data: Any = key
    if type(key) is list:
        return tuple(map(_hashable, data))
    return _RecordKey(data) if type(key) is dict else data


def _unquoted(key: object) -> object:
    try:
        return _hashable(from_json(key, allow_inf_nan=False)) if isinstance(key, str) else key
    except ValueError:
        return key


def _function(mode: str, function: Callable[..., object], core: Core) -> Core:
    call = {"type": "no-info", "function": function}
    return {"type": f"function-{mode}", "function": call, "schema": core}


def either(test: Callable[[Any], bool], yes: Core, no: Core) -> Core:
    names = f"{UNSEEN}no", f"{UNSEEN}yes"

    def route(value: object) -> str:
        return names[test(value)]

    choices = dict(zip(names, (no, yes), strict=True))
    return {"type": "tagged-union", "discriminator": route, "choices": choices}
