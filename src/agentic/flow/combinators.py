"""The functions that wire flows together."""

from collections.abc import Callable
from typing import TypeVar, overload

from agentic._callables import check_pure
from agentic.contracts import Items, Left, Right
from agentic.errors import FlowError
from agentic.flow import nodes
from agentic.flow.agentic import Agentic, Erased, Errors, around, nodes_of, operand
from agentic.flow.checks import handled_errors

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
G = TypeVar("G")
H = TypeVar("H")
J = TypeVar("J")


def each(f: Agentic[A, B]) -> Agentic[Items[A], list[B]]:
    """Run `f` on the items of a list, side by side. The results keep the items' order."""
    return around(nodes.Each(operand(f, "`each`").node), f)


def repeat_until(done: Callable[[A], bool], body: Agentic[A, A]) -> Agentic[A, A]:
    """Pass a value through `body` until `done` holds. It is checked before each round."""
    check_pure(done, "the condition of `repeat_until`")
    return around(nodes.Repeat(done, operand(body, "`repeat_until`").node), body)


def loop(body: Agentic[A, Left[A] | Right[B]]) -> Agentic[A, B]:
    """Run `body` again on what it sends `Left`, and end with what it sends `Right`.

    ```python
    polish = loop(draft(Reply, "Make it more polite").gate(0.9, yes_no("Is it polite?")))
    ```
    """
    return around(nodes.Loop(operand(body, "`loop`").node), body)


def split(f: Agentic[A, B], g: Agentic[C, D]) -> Agentic[tuple[A, C], tuple[B, D]]:
    """Give the first half of a pair to `f` and the second to `g`, side by side."""
    return around(nodes.Split(*nodes_of((f, g), "`split`")), f, g)


def choose(left: Agentic[A, B], right: Agentic[C, D]) -> Agentic[Left[A] | Right[C], B | D]:
    """Give what is in a `Left` to `left`, and what is in a `Right` to `right`."""
    return around(nodes.Choose(*nodes_of((left, right), "`choose`")), left, right)


def or_else(
    first: Agentic[A, B], fallback: Agentic[A, C], *, on: Errors[Exception] = Exception
) -> Agentic[A, B | C]:
    """Run `first`, and if it fails, run `fallback` on the same input."""
    errors = handled_errors(on, "`or_else`")
    return around(nodes.OrElse(errors, *nodes_of((first, fallback), "`or_else`")), first, fallback)


@overload
def together(a: Agentic[A, B], b: Agentic[A, C], /) -> Agentic[A, tuple[B, C]]: ...
@overload
def together(
    a: Agentic[A, B], b: Agentic[A, C], c: Agentic[A, D], /
) -> Agentic[A, tuple[B, C, D]]: ...
@overload
def together(
    a: Agentic[A, B], b: Agentic[A, C], c: Agentic[A, D], d: Agentic[A, E], /
) -> Agentic[A, tuple[B, C, D, E]]: ...
@overload
def together(
    a: Agentic[A, B], b: Agentic[A, C], c: Agentic[A, D], d: Agentic[A, E], e: Agentic[A, F], /
) -> Agentic[A, tuple[B, C, D, E, F]]: ...
@overload
def together(
    a: Agentic[A, B],
    b: Agentic[A, C],
    c: Agentic[A, D],
    d: Agentic[A, E],
    e: Agentic[A, F],
    f: Agentic[A, G],
    /,
) -> Agentic[A, tuple[B, C, D, E, F, G]]: ...
@overload
def together(
    a: Agentic[A, B],
    b: Agentic[A, C],
    c: Agentic[A, D],
    d: Agentic[A, E],
    e: Agentic[A, F],
    f: Agentic[A, G],
    g: Agentic[A, H],
    /,
) -> Agentic[A, tuple[B, C, D, E, F, G, H]]: ...
@overload
def together(
    a: Agentic[A, B],
    b: Agentic[A, C],
    c: Agentic[A, D],
    d: Agentic[A, E],
    e: Agentic[A, F],
    f: Agentic[A, G],
    g: Agentic[A, H],
    h: Agentic[A, J],
    /,
) -> Agentic[A, tuple[B, C, D, E, F, G, H, J]]: ...
def together(*flows: Erased) -> Erased:
    """Give one input to several flows, side by side. Their results make a tuple."""
    if len(flows) < 2:
        raise FlowError("`together` takes two or more flows, each as an argument of its own")
    return around(nodes.Fanout(nodes_of(flows, "`together`")), *flows)
