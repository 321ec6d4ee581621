"""A flow as plain data. The types of its joints are erased here; `Agentic` carries them.

Each node's `kind` is what events, traces and descriptions call it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

from typing_extensions import TypeForm

from agentic.contracts import Shape, type_name
from agentic.flow.briefs import Brief
from agentic.flow.variables import Variable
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
class Pass:
    """Hands on its input, which is of the type `of` unless that is `None`."""

    kind: ClassVar[Literal["identity"]] = "identity"
    of: object = None


@dataclass(frozen=True, eq=False)
class Wrap:
    """Puts its input in `Left` or `Right`."""

    kind: ClassVar[Literal["wrap"]] = "wrap"
    side: Callable[[object], object]


@dataclass(frozen=True, eq=False)
class Arr:
    """A pure function: the user's own, or one from `agentic.flow.adapters`."""

    kind: ClassVar[Literal["arr"]] = "arr"
    function: Callable[[Any], object]


@dataclass(frozen=True, eq=False)
class Act:
    """A function with effects, which gets the dependency `using` before its input."""

    kind: ClassVar[Literal["act"]] = "act"
    function: Callable[..., Any]
    using: Key[Any] | None
    is_async: bool


class StandInAct(Act):
    """One that `stand_in` has put in place of another, so an evaluation runs it unasked."""


@dataclass(frozen=True, eq=False)
class Draft:
    """An LLM writes a value. `bodies` has a flow for each tool, then any check and summariser."""

    kind: ClassVar[Literal["draft"]] = "draft"
    brief: Brief
    bodies: tuple[Node, ...]
    role: str | None
    has_check: bool = False
    compact_over: int | None = None

    @property
    def ends_with_reply(self) -> bool:
        """Whether a reply that fits the output's type is itself the step's result."""
        return not (self.has_check or self.brief.is_chat)

    @property
    def body_names(self) -> tuple[str, ...]:
        """What each of `bodies` is called."""
        helpers = ("check",) * self.has_check + ("compact",) * bool(self.compact_over)
        return *(tool.name for tool in self.brief.tools), *helpers


@dataclass(frozen=True, eq=False)
class Judge:
    """A decision model answers questions about the input."""

    kind: ClassVar[Literal["judge"]] = "judge"
    questions: Questions[object]
    role: str | None


@dataclass(frozen=True, eq=False)
class WaitFor:
    """A person answers a question about the input."""

    kind: ClassVar[Literal["wait_for"]] = "wait_for"
    answer: Shape[object]
    question: str


@dataclass(frozen=True, eq=False, repr=False)
class Seq:
    """One flow, then another. A long chain is a deep tree: read it with `chain`."""

    kind: ClassVar[Literal["sequence"]] = "sequence"
    first: Node
    second: Node


@dataclass(frozen=True, eq=False)
class Fanout:
    """Every branch gets the same input, and their results make a tuple."""

    kind: ClassVar[Literal["together"]] = "together"
    branches: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Split:
    """Each half of a pair goes to its own flow."""

    kind: ClassVar[Literal["split"]] = "split"
    first: Node
    second: Node


@dataclass(frozen=True, eq=False)
class First:
    """The first half of a pair goes through `body`, and the second goes past it."""

    kind: ClassVar[Literal["first"]] = "first"
    body: Node


@dataclass(frozen=True, eq=False)
class Choose:
    """What is in a `Left` goes to one flow, and what is in a `Right` to the other."""

    kind: ClassVar[Literal["choose"]] = "choose"
    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Route:
    """The input goes to the body whose type in `matches` fits it best, as `pick` finds."""

    kind: ClassVar[Literal["route"]] = "route"
    matches: tuple[object, ...]
    bodies: tuple[Node, ...]
    pick: Callable[[object], int]


@dataclass(frozen=True, eq=False)
class Each:
    """Every item of a list goes through `body`."""

    kind: ClassVar[Literal["each"]] = "each"
    body: Node
    index: Literal["item", "branch"] = "item"
    """What an address calls each one. Errors name an item, and not a branch."""


@dataclass(frozen=True, eq=False)
class Repeat:
    """The value goes through `body` until `done` holds, which is checked before each round."""

    kind: ClassVar[Literal["repeat_until"]] = "repeat_until"
    done: Callable[[Any], bool]
    body: Node


@dataclass(frozen=True, eq=False)
class Loop:
    """`body` runs again on what it sends `Left`, and what it sends `Right` is the result."""

    kind: ClassVar[Literal["loop"]] = "loop"
    body: Node


@dataclass(frozen=True, eq=False)
class Line:
    """`value >> body` in a workflow, or a `join`, which has several values or else `keys`."""

    reads: tuple[Variable, ...]
    keys: tuple[str, ...]
    body: Node
    captures: tuple[Variable, ...]
    """What flows inside `body` use from outside it."""
    gives: Variable

    @property
    def is_join(self) -> bool:
        """Whether the line only puts values together."""
        return bool(self.keys) or len(self.reads) > 1

    @property
    def uses(self) -> tuple[Variable, ...]:
        """All that must be ready before the line starts."""
        return *self.reads, *self.captures


@dataclass(frozen=True, eq=False)
class Workflow:
    """Lines, each of which reads the input, the lines above it, or the `free` values outside."""

    kind: ClassVar[Literal["workflow"]] = "workflow"
    parameter: str
    input: Variable
    lines: tuple[Line, ...]
    result: Variable
    free: tuple[Variable, ...]
    takes: object
    """The type that its function declares, or `None`."""
    gives: object


@dataclass(frozen=True, eq=False)
class Recursive:
    """`body`, in which a `Recurse` to `itself` runs `body` again."""

    kind: ClassVar[Literal["recursive"]] = "recursive"
    itself: Variable
    body: Node
    free: tuple[Variable, ...]
    takes: object
    gives: object


@dataclass(frozen=True, eq=False)
class Recurse:
    """A call of a recursive flow around it. It refers back by a variable, so nodes stay a tree."""

    kind: ClassVar[Literal["recurse"]] = "recurse"
    target: Variable
    takes: object
    gives: object

    @property
    def free(self) -> tuple[Variable, ...]:
        """What it uses from outside."""
        return (self.target,)


@dataclass(frozen=True, eq=False)
class Noted:
    """A flow with a name, for whoever is watching."""

    kind: ClassVar[Literal["sequence"]] = "sequence"
    name: str
    note: str
    body: Node


@dataclass(frozen=True, eq=False)
class Catch:
    """The result in a `Right`, or the error in a `Left`."""

    kind: ClassVar[Literal["catch"]] = "catch"
    errors: tuple[type[Exception], ...]
    body: Node


@dataclass(frozen=True, eq=False)
class Retry:
    """`body`, at most `attempts` times in all, after pauses that start at `delay` and double."""

    kind: ClassVar[Literal["retry"]] = "retry"
    attempts: int
    errors: tuple[type[Exception], ...]
    delay: float
    body: Node


@dataclass(frozen=True, eq=False)
class Timeout:
    """`body`, with a limit on its time."""

    kind: ClassVar[Literal["timeout"]] = "timeout"
    seconds: float
    body: Node


@dataclass(frozen=True, eq=False)
class OrElse:
    """`body`, and if that fails, `fallback` on the same input."""

    kind: ClassVar[Literal["or_else"]] = "or_else"
    errors: tuple[type[Exception], ...]
    body: Node
    fallback: Node


ModelStep: TypeAlias = Draft | Judge
Effect: TypeAlias = Act | ModelStep | WaitFor
Step: TypeAlias = Pass | Wrap | Arr | Effect
Wiring: TypeAlias = Seq | Fanout | Split | First | Choose | Route | Each | Repeat | Loop | Noted
Binding: TypeAlias = Workflow | Recursive | Recurse
Guard: TypeAlias = Catch | Retry | Timeout | OrElse
Node: TypeAlias = Step | Wiring | Binding | Guard
