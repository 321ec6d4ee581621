"""The steps that do a flow's work."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from typing_extensions import TypeForm

from agentic._callables import check_callable, check_pure, check_text, is_async
from agentic.contracts import Contract, K, shape_of
from agentic.errors import FlowError
from agentic.flow import nodes
from agentic.flow.agentic import Agentic, Erased, around, operand
from agentic.flow.annotations import keep_local_types
from agentic.flow.checks import role_of
from agentic.flow.nodes import Key
from agentic.questions import Questions
from agentic.questions.asking import check_questions

A = TypeVar("A")
B = TypeVar("B")
D = TypeVar("D")

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass(frozen=True, eq=False)
class Tool:
    """A flow that a draft's model may call. Make one with `tool`."""

    spec: nodes.ToolSpec
    body: Agentic[object, object]


def identity(of: TypeForm[A]) -> Agentic[A, A]:
    """Hand on a value of the type `of`. It starts a flow: `identity(Joke).gate(...)`."""
    return Agentic(nodes.Pass(of or type(None)))


def draft(
    output: TypeForm[K], instruction: str, *, tools: Sequence[Tool] = (), model: str | None = None
) -> Agentic[Contract, K]:
    """Have an LLM write an `output`, from the instruction and the step's input.

    With `tools` it is an agent, which calls them until it is ready to answer. `model` names a
    role, such as `"fast"`, that the runtime maps to a provider.
    """
    check_text(instruction, "an instruction")
    tools = tuple(tools)
    for offered in tools:
        if type(offered) is not Tool:
            raise FlowError(
                f"`tools` takes tools, but got {type(offered).__name__}: "
                "write `tool(name, description, InputType, flow)`"
            )
    for name, count in Counter(offered.spec.name for offered in tools).items():
        if count > 1:
            raise FlowError(f"{count} tools are named {name!r}: give each a name of its own")
    brief = nodes.Brief(instruction, shape_of(output), tuple(offered.spec for offered in tools))
    bodies = [offered.body for offered in tools]
    return around(nodes.Draft(brief, tuple(body.node for body in bodies), role_of(model)), *bodies)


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
    if using is not None and type(using) is not Key:
        raise FlowError(f"`using` takes a key, such as `DB = Key(Db)`, but got {using!r}")
    check_callable(f, "`act`" if using is None else "`act` with `using`", 1 if using is None else 2)
    keep_local_types(f)
    return Agentic(nodes.Act(f, using, is_async(f)))


def tool(name: str, description: str, takes: TypeForm[K], flow: Agentic[K, Contract]) -> Tool:
    """Offer `flow` to a draft's model, which writes its input as a `takes`.

    ```python
    search = tool("search", "Find fossil sites by species", str, act(find_sites))
    ```
    """
    check_text(name, "a tool's name")
    check_text(description, "a tool's description")
    if not _TOOL_NAME.fullmatch(name):
        raise FlowError(f"a tool's name is 1 to 64 letters, digits, `_` or `-`, and not {name!r}")
    body: Erased = operand(flow, "`tool`")
    return Tool(nodes.ToolSpec(name, description, shape_of(takes)), body)


def wait_for(answer: TypeForm[K], question: str) -> Agentic[Contract, K]:
    """Show the step's input to a person, and wait for their `answer` to `question`."""
    check_text(question, "a question")
    return Agentic(nodes.WaitFor(shape_of(answer), question))
