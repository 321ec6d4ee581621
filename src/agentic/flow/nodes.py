"""A flow as plain data. The types of its joints are erased here; `Agentic` carries them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar, assert_never

from typing_extensions import TypeForm

from agentic.contracts import Shape, type_name
from agentic.questions import Questions

A = TypeVar("A")


class Key(Generic[A]):
    """Stands for a dependency: `DB = Key(Db)`, `act(find, using=DB)`, `runtime.provide(DB, db)`.

    Each key is distinct, so two keys of one type can stand for two values.
    """

    def __init__(self, of: TypeForm[A], name: str = "") -> None:
        self.name: str = name or type_name(of)

    def __repr__(self) -> str:
        return f"Key({self.name})"


@dataclass(frozen=True, eq=False)
class ToolSpec:
    """A tool as the model sees it."""

    name: str
    description: str
    takes: Shape[object]


@dataclass(frozen=True, eq=False)
class Brief:
    """All that a draft tells the model before it has an input."""

    instruction: str
    output: Shape[object]
    tools: tuple[ToolSpec, ...] = ()


@dataclass(frozen=True, eq=False)
class Pass:
    """Hands on its input, which is of the type `of` unless that is `None`."""

    of: object = None


@dataclass(frozen=True, eq=False)
class Wrap:
    """Puts its input in `Left` or `Right`."""

    side: Callable[[object], object]


@dataclass(frozen=True, eq=False)
class Arr:
    """A pure function: the user's own, or one from `agentic.flow.glue`."""

    function: Callable[[Any], object]


@dataclass(frozen=True, eq=False)
class Act:
    """A function with effects, which gets the dependency `using` before its input."""

    function: Callable[..., Any]
    using: Key[Any] | None
    is_async: bool


@dataclass(frozen=True, eq=False)
class Draft:
    """An LLM writes a value. `bodies` has one flow for each tool of the brief."""

    brief: Brief
    bodies: tuple[Node, ...]
    role: str | None


@dataclass(frozen=True, eq=False)
class Judge:
    """A decision model answers questions about the input."""

    questions: Questions[object]
    role: str | None


@dataclass(frozen=True, eq=False)
class WaitFor:
    """A person answers a question about the input."""

    answer: Shape[object]
    question: str


@dataclass(frozen=True, eq=False, repr=False)
class Seq:
    """One flow, then another. A long chain is a deep tree: read it with `chain`."""

    first: Node
    second: Node


@dataclass(frozen=True, eq=False)
class Fanout:
    """Every branch gets the same input, and their results make a tuple."""

    branches: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Split:
    """Each half of a pair goes to its own flow."""

    first: Node
    second: Node


@dataclass(frozen=True, eq=False)
class First:
    """The first half of a pair goes through `body`, and the second goes past it."""

    body: Node


@dataclass(frozen=True, eq=False)
class Choose:
    """What is in a `Left` goes to one flow, and what is in a `Right` to the other."""

    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Route:
    """The input goes to the body whose type in `matches` fits it best, as `pick` finds."""

    matches: tuple[object, ...]
    bodies: tuple[Node, ...]
    pick: Callable[[object], int]


@dataclass(frozen=True, eq=False)
class Each:
    """Every item of a list goes through `body`."""

    body: Node


@dataclass(frozen=True, eq=False)
class Repeat:
    """The value goes through `body` until `done` holds, which is checked before each round."""

    done: Callable[[Any], bool]
    body: Node


@dataclass(frozen=True, eq=False)
class Noted:
    """A flow with a name, for whoever is watching."""

    name: str
    note: str
    body: Node


@dataclass(frozen=True, eq=False)
class Catch:
    """The result in a `Right`, or the error in a `Left`."""

    errors: tuple[type[Exception], ...]
    body: Node


@dataclass(frozen=True, eq=False)
class Retry:
    """`body`, at most `attempts` times in all, after pauses that start at `delay` and double."""

    attempts: int
    errors: tuple[type[Exception], ...]
    delay: float
    body: Node


@dataclass(frozen=True, eq=False)
class Timeout:
    """`body`, with a limit on its time."""

    seconds: float
    body: Node


@dataclass(frozen=True, eq=False)
class OrElse:
    """`body`, and if that fails, `fallback` on the same input."""

    errors: tuple[type[Exception], ...]
    body: Node
    fallback: Node


Step: TypeAlias = Pass | Wrap | Arr | Act | Draft | Judge | WaitFor
Wiring: TypeAlias = Seq | Fanout | Split | First | Choose | Route | Each | Repeat | Noted
Guard: TypeAlias = Catch | Retry | Timeout | OrElse
Node: TypeAlias = Step | Wiring | Guard


def chain(node: Node) -> Iterator[Node]:
    """The links of a chain of any length, in order. Any other node is a chain of one."""
    pending = [node]
    while pending:
        link = pending.pop()
        if isinstance(link, Seq):
            pending += link.second, link.first
        else:
            yield link


def children(node: Node) -> tuple[Node, ...]:
    """The flows directly inside `node`: a chain's links, a draft's tool bodies, and so on."""
    match node:
        case Pass() | Wrap() | Arr() | Act() | Judge() | WaitFor():
            return ()
        case Seq():
            return tuple(chain(node))
        case Draft() | Route():
            return node.bodies
        case Fanout():
            return node.branches
        case Split():
            return node.first, node.second
        case Choose():
            return node.left, node.right
        case OrElse():
            return node.body, node.fallback
        case First() | Each() | Repeat() | Noted() | Catch() | Retry() | Timeout():
            return (node.body,)
        case _:
            assert_never(node)
