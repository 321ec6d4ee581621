"""Which case of a route a value belongs to."""

from collections.abc import Hashable, Sequence
from enum import Enum, Flag
from typing import Literal, get_args, get_origin

from typing_extensions import is_protocol, is_typeddict

from agentic._pydantic import classes
from agentic.contracts import type_name, union_members
from agentic.errors import FlowError


class CaseMatcher:
    """Picks the most specific of several types, and refuses types that it couldn't tell apart."""

    def __init__(self, cases: Sequence[object]) -> None:
        self._cases = cases
        # A literal is keyed with its class, because `1 == True`.
        self._literals: dict[tuple[type, object], int] = {}
        self._classes: dict[type, int] = {}
        erased: list[tuple[type, int]] = []
        for index, case in enumerate(cases):
            for member in union_members(case):
                if get_origin(member) is Literal:
                    for value in get_args(member):
                        self._add_literal(value, index)
                    continue
                cls = _run_time_class(member)
                self._refuse_unless_same(self._classes.setdefault(cls, index), index)
                if member != cls:
                    erased.append((cls, index))
        for cls, index in erased:
            for wider, other in erased:
                if issubclass(cls, wider):
                    self._refuse_unless_same(other, index)
        self._refuse_unreachable()

    def pick(self, value: object) -> int:
        """The index of the case for `value`."""
        cls = type(value)
        if isinstance(value, str | int | bytes | Enum):
            for key in (cls, value), (str, value):  # A StrEnum's member is its string too.
                if key in self._literals:
                    return self._literals[key]
        if cls in self._classes:
            return self._classes[cls]
        fits = [case for case in self._classes if isinstance(value, case)]
        narrowest = [a for a in fits if not any(a in b.__mro__[1:] for b in fits)]
        for base in *cls.__mro__[:-1], *(a for a in narrowest if a is not object):
            if base in narrowest:
                return self._classes[base]
        for fallback in (float, object) if isinstance(value, int) else (object,):
            if fallback in self._classes:
                return self._classes[fallback]
        missing = f"Literal[{value}]" if isinstance(value, Enum) else cls.__name__
        raise FlowError(
            f"no case takes this {missing}; the cases are "
            f"{', '.join(map(type_name, self._cases))}. Add a `when(...) >> flow` for it"
        )

    def _add_literal(self, value: Hashable, index: int) -> None:
        if value is None:
            earlier = self._classes.setdefault(type(None), index)
        else:
            earlier = self._literals.setdefault((type(value), value), index)
        self._refuse_unless_same(earlier, index)

    def _refuse_unless_same(self, first: int, second: int) -> None:
        if first != second:
            a, b = (type_name(self._cases[index]) for index in sorted((first, second)))
            raise FlowError(
                f"`route` can't tell when({a}) from when({b}) at run time, so one could never be "
                "reached: remove what they share, or wrap each in a dataclass of its own"
            )

    def _refuse_unreachable(self) -> None:
        reached = set(self._literals.values())
        for cls, index in self._classes.items():
            values: Sequence[object] = (False, True) if cls is bool else ()
            if issubclass(cls, Enum) and not issubclass(cls, Flag):
                values = list(cls)
            if not values or any((type(value), value) not in self._literals for value in values):
                reached.add(index)
        for index, case in enumerate(self._cases):
            if index not in reached:
                raise FlowError(
                    f"when({type_name(case)}) can never be reached, because other cases take "
                    "every one of its values: remove it"
                )


def _run_time_class(member: object) -> type:
    origin = get_origin(member) or member
    if is_typeddict(origin):
        return dict
    if not isinstance(origin, type) or is_protocol(origin):
        raise FlowError(
            f"`when` takes a class, a Literal or a union of them, but got {type_name(member)}"
        )
    generic: type = classes.generic_origin(origin)  # A plain `Box(...)` is no `Box[int]`.
    return generic
