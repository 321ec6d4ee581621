"""`route`: one flow for each member of a union, an enum or a `Literal`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from typing_extensions import TypeForm

from agentic.errors import FlowError
from agentic.flow import nodes
from agentic.flow.agentic import Agentic, Erased, around
from agentic.flow.matching import CaseMatcher
from agentic.flow.steps import identity

I = TypeVar("I", contravariant=True)
O = TypeVar("O", covariant=True)
A = TypeVar("A")
B = TypeVar("B")
A1 = TypeVar("A1")
B1 = TypeVar("B1")
A2 = TypeVar("A2")
B2 = TypeVar("B2")
A3 = TypeVar("A3")
B3 = TypeVar("B3")
A4 = TypeVar("A4")
B4 = TypeVar("B4")
A5 = TypeVar("A5")
B5 = TypeVar("B5")
A6 = TypeVar("A6")
B6 = TypeVar("B6")
A7 = TypeVar("A7")
B7 = TypeVar("B7")
A8 = TypeVar("A8")
B8 = TypeVar("B8")


# A case takes two calls, `when(T)` and `>>`, so that no expected type can widen `T`.
@dataclass(frozen=True, eq=False)
class Case(Generic[I, O]):
    """One case of a `route`. Make it with `when(T) >> flow`."""

    matches: object
    flow: Agentic[I, O]

    def __rshift__(self, f: Agentic[O, B]) -> Case[I, B]:
        """This case, and then `f` on its result."""
        return Case(self.matches, self.flow >> f)


def when(matches: TypeForm[A]) -> Case[A, A]:
    """Start the case of a `route` for values of the type `matches`."""
    return Case(matches, identity(matches))


@overload
def route(a: Case[A1, B1], b: Case[A2, B2], /) -> Agentic[A1 | A2, B1 | B2]: ...
@overload
def route(
    a: Case[A1, B1], b: Case[A2, B2], c: Case[A3, B3], /
) -> Agentic[A1 | A2 | A3, B1 | B2 | B3]: ...
@overload
def route(
    a: Case[A1, B1], b: Case[A2, B2], c: Case[A3, B3], d: Case[A4, B4], /
) -> Agentic[A1 | A2 | A3 | A4, B1 | B2 | B3 | B4]: ...
@overload
def route(
    a: Case[A1, B1], b: Case[A2, B2], c: Case[A3, B3], d: Case[A4, B4], e: Case[A5, B5], /
) -> Agentic[A1 | A2 | A3 | A4 | A5, B1 | B2 | B3 | B4 | B5]: ...
@overload
def route(
    a: Case[A1, B1],
    b: Case[A2, B2],
    c: Case[A3, B3],
    d: Case[A4, B4],
    e: Case[A5, B5],
    f: Case[A6, B6],
    /,
) -> Agentic[A1 | A2 | A3 | A4 | A5 | A6, B1 | B2 | B3 | B4 | B5 | B6]: ...
@overload
def route(
    a: Case[A1, B1],
    b: Case[A2, B2],
    c: Case[A3, B3],
    d: Case[A4, B4],
    e: Case[A5, B5],
    f: Case[A6, B6],
    g: Case[A7, B7],
    /,
) -> Agentic[A1 | A2 | A3 | A4 | A5 | A6 | A7, B1 | B2 | B3 | B4 | B5 | B6 | B7]: ...
@overload
def route(
    a: Case[A1, B1],
    b: Case[A2, B2],
    c: Case[A3, B3],
    d: Case[A4, B4],
    e: Case[A5, B5],
    f: Case[A6, B6],
    g: Case[A7, B7],
    h: Case[A8, B8],
    /,
) -> Agentic[A1 | A2 | A3 | A4 | A5 | A6 | A7 | A8, B1 | B2 | B3 | B4 | B5 | B6 | B7 | B8]: ...
def route(*cases: Case[Any, Any]) -> Erased:
    """Send a value to the most specific case for its type. A missing case is a type error.

    ```python
    route(when(Refund) >> pay_back, when(Question | Praise) >> reply)
    ```
    """
    if len(cases) < 2 or any(type(case) is not Case for case in cases):
        raise FlowError("`route` takes two or more cases, each written `when(SomeType) >> flow`")
    matches, flows = tuple(case.matches for case in cases), [case.flow for case in cases]
    return around(
        nodes.Route(matches, tuple(f.node for f in flows), CaseMatcher(matches).pick), *flows
    )
