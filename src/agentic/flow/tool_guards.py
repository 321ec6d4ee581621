"""`approve=` and `errors=`, wired from a wait and a catch, and read back for `describe`."""

from functools import reduce
from typing import NamedTuple

from agentic._callables import check_text
from agentic.flow import nodes
from agentic.flow.agentic import Agentic, Erased, pure_step
from agentic.flow.briefs import ToolSpec
from agentic.flow.combinators import choose, together
from agentic.flow.nodes import Node
from agentic.flow.steps import wait_for
from agentic.flow.tool_errors import ToolFailed, error_text
from agentic.flow.traversal import chain, children

_PASS: Erased = Agentic(nodes.Pass())
"""No user's flow has this very node, so it marks the wiring that is made here."""


class ToolParts(NamedTuple):
    """A tool's body, taken apart."""

    steps: Node
    """The user's own flow, after the wait for approval if there is one."""
    errors: tuple[type[Exception], ...] = ()


def guarded(
    body: Erased, spec: ToolSpec, errors: tuple[type[Exception], ...], approve: str
) -> Erased:
    """`body`, raising `ToolFailed` for a no or for one of `errors`."""
    check_text(approve, "`approve`, the question for a person,")
    if errors:
        # A function raises `ToolFailed` itself to mask a secret, and a durable run must keep that.
        body = body.catch((*errors, ToolFailed)) >> choose(pure_step(_tell_model), _PASS)
    if approve:
        asked = together(_PASS, wait_for(bool, approve).named("approval"))
        # The type is stated again, so that what it hides stays hidden.
        body = asked >> pure_step(_if_approved) >> Agentic(nodes.Pass(spec.takes.form)) >> body
    return body


def unguarded(body: Node) -> ToolParts:
    """What `guarded` made `body` from."""
    first, *rest = chain(body)
    if isinstance(first, nodes.Fanout) and is_guard_wiring(first):
        steps, errors = unguarded(reduce(nodes.Seq, rest[2:]))
        return ToolParts(nodes.Seq(first.branches[1], steps), errors)
    if isinstance(first, nodes.Catch) and len(rest) == 1 and is_guard_wiring(rest[0]):
        return ToolParts(first.body, first.errors[:-1])
    return ToolParts(body)


def is_guard_wiring(node: Node) -> bool:
    """Whether `node` is wiring that `guarded` made, which no observer hears of."""
    if isinstance(node, nodes.Arr):
        return node.function is _if_approved or node.function is _tell_model
    return isinstance(node, nodes.Fanout | nodes.Choose) and _PASS.node in children(node)


def _if_approved(answered: tuple[object, bool]) -> object:
    arguments, is_approved = answered
    if not is_approved:
        raise ToolFailed("A person declined this call, so it was not run.")
    return arguments


def _tell_model(error: Exception) -> None:
    raise ToolFailed(error_text(error))
