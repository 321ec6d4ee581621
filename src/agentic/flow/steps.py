"""The steps that judge, compute, act and wait."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, overload

from typing_extensions import TypeForm

from agentic._callables import check_callable, check_pure, check_text, is_async
from agentic.contracts import Contract, K, shape_of
from agentic.flow import nodes
from agentic.flow.agentic import Agentic, Erased
from agentic.flow.annotations import keep_local_types
from agentic.flow.checks import check_key, role_of
from agentic.flow.nodes import Key
from agentic.questions import Questions
from agentic.questions.asking import check_questions

A = TypeVar("A")
B = TypeVar("B")
D = TypeVar("D")


def identity(of: TypeForm[A]) -> Agentic[A, A]:
    """Hand on a value of the type `of`. It starts a flow: `identity(Joke).gate(...)`."""
    return Agentic(nodes.Pass(of or type(None)))


def judge(questions: Questions[A], *, model: str | None = None) -> Agentic[Contract, A]:
    """Have a decision model answer `questions` about the step's input, in one request."""
    check_questions(questions, "`judge`")
    return Agentic(nodes.Judge(questions, role_of(model)))


def arr(f: Callable[[A], B]) -> Agentic[A, B]:
    """A pure function as a step. It runs on the event loop, and again when a run is resumed."""
    check_pure(f, "`arr`")
    keep_local_types(f)
    return Agentic(nodes.Arr(f))


@overload
def act(f: Callable[[A], Awaitable[B]]) -> Agentic[A, B]: ...
@overload
def act(f: Callable[[A], B]) -> Agentic[A, B]: ...
@overload
def act(f: Callable[[D, A], Awaitable[B]], *, using: Key[D]) -> Agentic[A, B]: ...
@overload
def act(f: Callable[[D, A], B], *, using: Key[D]) -> Agentic[A, B]: ...
def act(f: Callable[..., object], *, using: Key[Any] | None = None) -> Erased:
    """A function with effects as a step. A sync one runs in a thread.

    With `using`, its first argument is the dependency that the runtime provides for that key.
    """
    check_key(using)
    check_callable(f, "`act`" if using is None else "`act` with `using`", 1 if using is None else 2)
    keep_local_types(f)
    return Agentic(nodes.Act(f, using, is_async(f)))


def wait_for(answer: TypeForm[K], question: str) -> Agentic[Contract, K]:
    """Show the step's input to a person, and wait for their `answer` to `question`."""
    check_text(question, "a question")
    return Agentic(nodes.WaitFor(shape_of(answer), question))
