"""The functions under `@workflow` and `@recursive` that are being called, and their lines."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from agentic.errors import FlowError
from agentic.flow import nodes
from agentic.flow.agentic import Erased
from agentic.flow.closures import check_closures
from agentic.flow.scoping import free_in
from agentic.flow.variables import FlowFunction, Variable, refuse_outside


@dataclass
class Unfinished:
    """A definition whose function has not yet returned."""

    definition: FlowFunction
    outer: "Unfinished | None"
    lines: list[nodes.Line] = field(default_factory=list[nodes.Line])
    steps: list[Erased] = field(default_factory=list[Erased])
    is_open: bool = True

    def sees(self, variable: Variable) -> bool:
        """Whether `variable` is this definition's, or that of one around it."""
        here: Unfinished | None = self
        while here and here.definition is not variable.owner:
            here = here.outer
        return here is not None and here.is_open

    def check_values(self, values: Iterable[Variable]) -> None:
        """Refuse a value that has been carried out of its workflow."""
        for value in values:
            if not self.sees(value):
                raise _escaped(value)

    def check_flow(self, flow: Erased) -> tuple[Variable, ...]:
        """The variables that `flow` uses, if all of them can be seen from here."""
        free = free_in(flow.node)
        refuse_outside([variable for variable in free if not self.sees(variable)])
        return free


_innermost: ContextVar[Unfinished | None] = ContextVar("innermost_definition", default=None)


@contextmanager
def defining(definition: FlowFunction) -> Generator[Unfinished]:
    """Make `definition` the innermost while its function is called."""
    unfinished = Unfinished(definition, _innermost.get())
    outside = _innermost.set(unfinished)
    try:
        yield unfinished
    finally:
        unfinished.is_open = False  # A task that the function started has a copy of the context.
        _innermost.reset(outside)


def add_line(reads: tuple[Variable, ...], step: Erased, keys: tuple[str, ...] = ()) -> Variable:
    """Add a line to the innermost workflow, and give the variable of its result."""
    workflow = _innermost.get()
    while workflow and workflow.definition.is_recursive:
        workflow = workflow.outer
    if workflow is None or not workflow.is_open:
        raise _escaped(reads[0])
    workflow.check_values(reads)
    check_closures(step.node)
    gives = Variable(workflow.definition)
    workflow.lines.append(nodes.Line(reads, keys, step.node, workflow.check_flow(step), gives))
    workflow.steps.append(step)
    return gives


def _escaped(value: Variable) -> FlowError:
    return FlowError(
        f"this `Value` belongs to the workflow `{value.owner.name}`, and can be used only while "
        "that function is being called, and in its thread. To get it out, return it, with `join` "
        "if there are several"
    )
