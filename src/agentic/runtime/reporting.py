"""Telling observers when steps and runs start and end."""

from agentic.contracts.declared import UNKNOWN, Declared
from agentic.flow import nodes
from agentic.flow.nodes import ModelStep
from agentic.runtime.address import Address, Site
from agentic.runtime.events import (
    RunEnded,
    RunStarted,
    StepFailed,
    StepFinished,
    StepStarted,
)
from agentic.runtime.failures import locate
from agentic.runtime.scope import Code, Run, Scope
from agentic.runtime.seam import Body


def reported(site: Site, code: Code, given: Declared | None, gives: Declared | None) -> Code:
    """`code`, telling the run's observers when it starts and how it ends."""
    has_effect = isinstance(site.node, nodes.Act | nodes.Judge | nodes.WaitFor)
    step = site.node if isinstance(site.node, ModelStep) and not site.is_tool else None
    takes, makes = given or UNKNOWN, gives or UNKNOWN

    async def reported_code(value: object, scope: Scope) -> object:
        run, at = scope.run, scope.at(site)
        run.emit(StepStarted(at, value, run.models.asked(step) if step else None, _type=takes))
        try:
            if has_effect and run.reader:
                await run.reader()
            result = await code(value, scope)
        except BaseException as error:
            if isinstance(error, Exception):
                locate(error, at, run.number)
            run.emit(StepFailed(at, error))
            raise
        run.emit(StepFinished(at, result, _type=makes))
        return result

    return reported_code


async def reported_run(site: Site, run: Run, body: Body) -> object:
    """The whole of a run, telling its observers when it starts and how it ends."""
    at = Address(site, ())
    run.emit(RunStarted(at))
    try:
        result = await body()
    except BaseException as error:
        run.emit(RunEnded(at, error))
        raise
    run.emit(RunEnded(at))
    return result
