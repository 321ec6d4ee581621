"""`Agentic[I, O]`: a flow with the types of its two ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeAlias, TypeVar, TypeVarTuple

from agentic._callables import check_pure, check_spread, check_text, function_name
from agentic.contracts import Items, K, Left, Right
from agentic.errors import FlowError
from agentic.flow import adapters, checks, nodes
from agentic.flow.annotations import keep_local_types
from agentic.flow.nodes import Node
from agentic.flow.placeholder import Placeholder
from agentic.questions import Questions, YesNo

I = TypeVar("I", contravariant=True)
O = TypeVar("O", covariant=True)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
Ts = TypeVarTuple("Ts")
Raised = TypeVar("Raised", bound=Exception)

Errors: TypeAlias = type[Raised] | tuple[type[Raised], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Agentic(Generic[I, O]):
    """A workflow from an `I` to an `O`: an immutable value that does nothing until it is run.

    ```python
    joke: Agentic[str, str] = draft(Joke, "Joke about this topic").map(lambda j: j.punchline)
    ```
    """

    node: Node
    depth: int = 1
    size: int = 1
    derived: dict[object, object] = field(default_factory=dict[object, object], init=False)
    """What has been worked out from `node`, kept for as long as the flow lives."""

    def __rshift__(self, other: Agentic[O, B]) -> Agentic[I, B]:
        """This flow, and then `other` on its result."""
        size = self.size + operand(other, "`>>`").size
        depth = max(self.depth, other.depth)
        checks.check_size(depth, size)
        return Agentic(nodes.Seq(self.node, other.node), depth, size)

    def named(self, name: str, note: str = "") -> Agentic[I, O]:
        """Name this whole flow, for trees, diagrams, events and errors. No model sees the name."""
        check_text(name, "a name")
        check_text(note, "a note")
        return around(nodes.Noted(name, note, self.node), self)

    # A method that takes a lambda must not be overloaded: most checkers then lose its type.

    def map(self, f: Callable[[O], B], *, name: str = "") -> Agentic[I, B]:
        """Pass the result through a pure function. `name` names that step alone."""
        check_pure(f, "`.map`")
        return self >> pure_step(f, name)

    def into(
        self: Agentic[A, tuple[*Ts]], f: Callable[[*Ts], B], *, name: str = ""
    ) -> Agentic[A, B]:
        """Spread a tuple over a record or a pure function: `together(f, g).into(Record)`."""
        check_spread(f, tuple_length(self.node))
        return self >> pure_step(adapters.Spread(f), name)

    def branch(
        self, test: Callable[[O], bool], *, name: str = ""
    ) -> Agentic[I, Left[O] | Right[O]]:
        """Send the result `Right` if it passes `test`, and `Left` if not."""
        check_pure(test, "`.branch`")
        return self >> pure_step(adapters.Branch(test), name)

    def alongside(self, f: Agentic[O, B]) -> Agentic[I, tuple[O, B]]:
        """Pair the result with what `f` makes of it."""
        return self >> _beside(operand(f, "`.alongside`"))

    def keep(
        self: Agentic[A, Items[K]],
        threshold: float,
        question: Questions[YesNo],
        *,
        model: str | None = None,
    ) -> Agentic[A, list[K]]:
        """Keep the items for which the probability of yes is `threshold` or more."""
        checks.check_filter(threshold, question, "`.keep`")
        judged = _judged(question, model)
        return (
            self >> around(nodes.Each(judged.node), judged) >> pure_step(adapters.Keep(threshold))
        )

    def gate(
        self: Agentic[A, K],
        threshold: float,
        question: Questions[YesNo],
        *,
        model: str | None = None,
    ) -> Agentic[A, Left[K] | Right[K]]:
        """Send the result `Right` if the probability of yes is `threshold` or more."""
        checks.check_filter(threshold, question, "`.gate`")
        return self >> _judged(question, model) >> pure_step(adapters.Gate(threshold))

    def first(self: Agentic[A, tuple[B, C]], f: Agentic[B, D]) -> Agentic[A, tuple[D, C]]:
        """Pass the first half of a pair through `f`."""
        return self >> around(nodes.First(operand(f, "`.first`").node), f)

    def second(self: Agentic[A, tuple[B, C]], f: Agentic[C, D]) -> Agentic[A, tuple[B, D]]:
        """Pass the second half of a pair through `f`."""
        return self >> around(nodes.Split(nodes.Pass(), operand(f, "`.second`").node), f)

    def left(
        self: Agentic[A, Left[B] | Right[C]], f: Agentic[B, D]
    ) -> Agentic[A, Left[D] | Right[C]]:
        """Pass what is in a `Left` through `f`, and leave a `Right` as it is."""
        changed = nodes.Seq(operand(f, "`.left`").node, nodes.Wrap(Left))
        return self >> around(nodes.Choose(changed, nodes.Wrap(Right)), f)

    def right(
        self: Agentic[A, Left[B] | Right[C]], f: Agentic[C, D]
    ) -> Agentic[A, Left[B] | Right[D]]:
        """Pass what is in a `Right` through `f`, and leave a `Left` as it is."""
        changed = nodes.Seq(operand(f, "`.right`").node, nodes.Wrap(Right))
        return self >> around(nodes.Choose(nodes.Wrap(Left), changed), f)

    def catch(self, error: Errors[Raised]) -> Agentic[I, Left[Raised] | Right[O]]:
        """Give this flow's result in a `Right`, or such an error in a `Left`."""
        return around(nodes.Catch(checks.handled_errors(error, "`.catch`"), self.node), self)

    def retry(
        self, attempts: int, *, on: Errors[Exception] = Exception, delay: float = 0
    ) -> Agentic[I, O]:
        """Run this whole flow again when it fails, up to `attempts` times in all.

        The pause before a retry starts at `delay` seconds and doubles each time.
        """
        checks.check_attempts(attempts)
        checks.check_seconds(delay, "`delay`", may_be_zero=True)
        errors = checks.handled_errors(on, "`.retry`")
        return around(nodes.Retry(attempts, errors, delay, self.node), self)

    def timeout(self, seconds: float) -> Agentic[I, O]:
        """Stop this flow with `StepTimeout` after `seconds`.

        A sync `act` that has started is waited for, and if it ends the flow its result counts.
        """
        checks.check_seconds(seconds, "a timeout")
        return around(nodes.Timeout(seconds, self.node), self)

    def __repr__(self) -> str:
        from agentic.describe import describe

        try:
            return str(describe(self))
        except FlowError as error:  # It reads values that aren't here.
            return f"<Agentic: {error}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from agentic.describe import describe, notebook_bundle

        return notebook_bundle(describe(self))

    if not TYPE_CHECKING:  # Checkers must go on seeing these as unsupported.

        def __rrshift__(self, other: object) -> NoReturn:
            operand(other, "`>>`")

        def __and__(self, other: object) -> NoReturn:
            raise FlowError("flows have no `&`: use `together(f, g)` to give both one input")

        def __or__(self, other: object) -> NoReturn:
            raise FlowError(
                "flows have no `|`: use `f >> g` for one after the other, "
                "`choose(left, right)` for the sides of an Either, or `or_else(f, fallback)`"
            )

        def __mul__(self, other: object) -> NoReturn:
            raise FlowError("flows have no `*`: use `split(f, g)` for the halves of a pair")

        __rand__, __ror__, __rmul__ = __and__, __or__, __mul__


Erased: TypeAlias = Agentic[Any, Any]
"""A flow whose ends the caller's own signature has already checked."""


def operand(flow: Agentic[A, B], user: str) -> Agentic[A, B]:
    """`flow`, unless a caller that no checker saw has passed something else."""
    if type(flow) is Agentic:
        return flow
    given: object = flow
    if isinstance(given, Questions):
        fix = "wrap the questions in `judge(...)`"
    elif isinstance(given, Placeholder):
        fix = "a line starts with its value, as in `value >> step`, and `join` combines values"
    elif callable(given):
        name = function_name(given)
        fix = f"write `arr({name})` for a pure function, or `act({name})` for one with effects"
    else:
        fix = "make one with `draft`, `judge`, `act` or `arr`"
    raise FlowError(f"{user} takes a flow, but got {type(flow).__name__}: {fix}")


def around(node: Node, *inner: Erased) -> Erased:
    """The flow of `node`, which holds the flows `inner`."""
    depth = 1 + max((flow.depth for flow in inner), default=0)
    size = 1 + sum(flow.size for flow in inner)
    checks.check_size(depth, size)
    return Agentic(node, depth, size)


def nodes_of(flows: Sequence[Erased], user: str) -> tuple[Node, ...]:
    """The nodes of a combinator's operands."""
    return tuple(operand(flow, user).node for flow in flows)


def pure_step(f: Callable[[Any], object], name: str = "") -> Erased:
    """The step of a function that has been checked."""
    keep_local_types(adapters.inner_function(f))
    step: Erased = Agentic(nodes.Arr(f))
    return step.named(name) if name else step


def tuple_length(node: Node) -> int | None:
    """How many items the result has, if the last step is wiring that makes a tuple."""
    while isinstance(node, nodes.Seq | nodes.Noted | nodes.Retry | nodes.Timeout):
        node = node.second if isinstance(node, nodes.Seq) else node.body
    if isinstance(node, nodes.Fanout):
        return len(node.branches)
    return 2 if isinstance(node, nodes.Split | nodes.First) else None


def _judged(question: Questions[YesNo], model: str | None) -> Erased:
    return _beside(Agentic(nodes.Judge(question, checks.role_of(model))))


def _beside(flow: Erased) -> Erased:
    return around(nodes.Fanout((nodes.Pass(), flow.node)), flow)
