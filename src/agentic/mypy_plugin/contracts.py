"""Finds a value with no contract, however deep in a type it lies."""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress

from mypy.checker import TypeChecker
from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import TypeInfo, Var
from mypy.types import (
    FunctionLike,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    TypeType,
    UnpackType,
)
from mypy.typestate import type_state

from agentic.mypy_plugin.faults import CONTRACT, Diagnostic, show
from agentic.mypy_plugin.shapes import ITEMS, arguments, members

_MODEL = "pydantic.main.BaseModel"
_OWN_CONTRACT = ("__contract__", "__get_pydantic_core_schema__")
_KNOWN_TO_PYDANTIC = frozenset(
    [
        "builtins",
        "collections",
        "datetime",
        "decimal",
        "enum",
        "fractions",
        "ipaddress",
        "pathlib",
        "pydantic",
        "pydantic_core",
        "re",
        "typing",
        "uuid",
        "zoneinfo",
    ]
)
# A class such as `Nest[T]` with a field `Nest[list[T]]` has no end of forms.
_MOST_FORMS_OF_A_CLASS = 50


def contract_fault(checker: TypeChecker, root: Type, *, written: bool = False) -> Diagnostic | None:
    """The shallowest part of `root` that has no contract.

    A value is read by its own class, so more can be read than can be `written`.
    """
    pending: deque[tuple[Type, str]] = deque([(root, "")])
    seen: set[ProperType] = set()
    forms: Counter[TypeInfo] = Counter()
    while pending:
        held, field = pending.popleft()
        for member in members(held):
            if member in seen:
                continue
            seen.add(member)
            if info := _class_of(member):
                forms[info] += not _is_known(info)
                if forms[info] > _MOST_FORMS_OF_A_CLASS:
                    continue
                _depend_on(checker, info)
            if advice := _remedy(member) or (written and _remedy_for_writing(member)):
                whole, part = show(checker, root, member)
                why = "" if whole == part else f", because {field or 'it'} holds {part}"
                return Diagnostic(CONTRACT, f"{whole} has no contract{why}: {advice}")
            pending += ((part, name or field) for part, name in _parts(member))
    return None


def _class_of(of: ProperType) -> TypeInfo | None:
    match of:
        case Instance():
            return of.type
        case TupleType():
            return of.partial_fallback.type
        case TypedDictType():
            return of.fallback.type
        case _:
            return None


def _is_known(info: TypeInfo) -> bool:
    return info.module_name.partition(".")[0] in _KNOWN_TO_PYDANTIC


def _is_record(info: TypeInfo) -> bool:
    return info.has_base(_MODEL) or any("dataclass" in base.metadata for base in info.mro)


def _has_own_contract(info: TypeInfo) -> bool:
    own = (base for base in info.mro if base.fullname != _MODEL)
    return any(name in base.names for base in own for name in _OWN_CONTRACT)


def _remedy(of: ProperType) -> str:
    """What to do about a type that has no contract, and nothing for one that has."""
    if not isinstance(of, Instance):
        return "use a type of data" if isinstance(of, FunctionLike | TypeType) else ""
    info = of.type
    has_one = (
        any(map(_is_known, info.mro[:-1] or info.mro))
        or _is_record(info)
        or _has_own_contract(info)
        or info.is_protocol
        or info.is_abstract
        or info.fallback_to_any
    )
    return "" if has_one else "use a dataclass or a pydantic model, or add `__contract__`"


def _remedy_for_writing(of: ProperType) -> str:
    if not isinstance(of, Instance) or _is_record(of.type) or _has_own_contract(of.type):
        return ""
    if (of.type.is_protocol or of.type.is_abstract) and not _is_known(of.type):
        return "name the classes that may be written, as a union"
    is_exception = of.type.has_base("builtins.BaseException")
    return "an exception can be read, but not written" if is_exception else ""


def _parts(of: ProperType) -> Iterator[tuple[Type, str]]:
    """The types that a value holds, each with its field's name if it is a field."""
    info = _class_of(of)
    if info and _has_own_contract(info):
        return
    match of:
        case UnpackType():
            yield of.type, ""
        case TupleType():
            yield from ((item, "") for item in of.items)
        case TypedDictType():
            yield from ((item, f"{of.fallback.type.name}.{key}") for key, item in of.items.items())
        case Instance() if _is_record(of.type):
            yield from _fields(of)
        case Instance():
            items = arguments(of, "typing.Mapping", "typing.Iterable", ITEMS)
            yield from ((item, "") for item in items)
        case _:
            pass


def _fields(record: Instance) -> Iterator[tuple[Type, str]]:
    for base in record.type.mro:
        if base.fullname == _MODEL or not _is_record(base):
            continue
        declared = base.metadata.get("dataclass", {}).get("attributes", ())
        computed = {field["name"] for field in declared if not field["is_in_init"]}
        for name, symbol in base.names.items():
            field = symbol.node
            if (
                isinstance(field, Var)
                and field.type
                and (field.is_initialized_in_class or not symbol.implicit)  # Not `self.x: X`.
                and not (field.is_classvar or field.is_inferred)
                and not (name.startswith("_") or name in computed)
                and record.type.get(name) is symbol
            ):
                declared_in = map_instance_to_supertype(record, base)
                yield expand_type_by_instance(field.type, declared_in), f"{record.type.name}.{name}"


def _depend_on(checker: TypeChecker, info: TypeInfo) -> None:
    """Have the code being checked be checked again when `info` changes."""
    if _is_known(info):
        return
    checker.module_refs.update(base.module_name for base in info.mro)
    # The daemon reads `plugin_deps` only when a whole file is checked. What it records for a
    # protocol, it reads after every partial check too, so the verdict is filed as one.
    names = {"__init__", *_OWN_CONTRACT, *(name for base in info.mro for name in base.names)}
    target = checker.tscope.current_target()
    with suppress(AttributeError):  # On another mypy, the daemon may keep a stale verdict.
        type_state._rechecked_types.add(info)  # pyright: ignore[reportPrivateUsage]
        type_state._checked_against_members.setdefault(info.fullname, set()).update(names)  # pyright: ignore[reportPrivateUsage]
        type_state._attempted_protocols.setdefault(info.fullname, set()).add(target)  # pyright: ignore[reportPrivateUsage]
