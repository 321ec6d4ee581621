"""Running the lines of a workflow: in stages, of which a line that acts or waits is one alone."""

from collections import Counter
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from agentic.flow import nodes
from agentic.flow.scoping import is_barrier
from agentic.flow.variables import Variable
from agentic.runtime.address import Site
from agentic.runtime.dependencies import Dependencies
from agentic.runtime.scope import Code, Scope


class _ReadyLine(NamedTuple):
    line: nodes.Line
    code: Code
    has_effects: bool
    is_barrier: bool
    lends: tuple[Variable, ...]
    """This workflow's values that flows inside the line read."""


class _Stage(NamedTuple):
    lines: Sequence[_ReadyLine]
    dependencies: Dependencies | None
    """With none, nothing could overlap, and the lines run from top to bottom."""


def workflow_code(
    flow: nodes.Workflow, codes: Sequence[Code], effects: Sequence[Sequence[Site]]
) -> Code:
    """The code of `flow`, given the code and the effects of each line's step."""
    lines = [
        _ReadyLine(
            line,
            code,
            bool(sites),
            is_barrier(site.node for site in sites),
            tuple(used for used in line.captures if used.owner is flow.input.owner),
        )
        for line, code, sites in zip(flow.lines, codes, effects, strict=True)
    ]
    stages = list(_stages(lines))
    readers = Counter(used for ready in lines for used in (*ready.line.reads, *ready.lends))
    readers[flow.result] += 1

    async def lines_code(value: object, scope: Scope) -> object:
        frame = _Values(dict(readers), scope)
        frame.keep(flow.input, value)
        del value
        for stage, dependencies in stages:
            if dependencies:
                await scope.when_ready(dependencies, partial(frame.run_one_of, stage))
            else:
                for ready in stage:
                    await frame.run(ready, scope)
        return frame.take(flow.result)

    return lines_code


class _Values:
    """The values of one run of a workflow, each held until its last reader has started."""

    def __init__(self, readers: dict[Variable, int], scope: Scope) -> None:
        self._readers, self._outer = readers, scope.outer
        self._held: dict[Variable, object] = {}

    def keep(self, variable: Variable, value: object) -> None:
        if variable in self._readers:
            self._held[variable] = value

    def take(self, variable: Variable) -> object:
        if variable not in self._held:
            return self._outer[variable]
        self._readers[variable] -= 1
        return self._held[variable] if self._readers[variable] else self._held.pop(variable)

    def run_one_of(self, stage: Sequence[_ReadyLine], index: int, scope: Scope) -> Awaitable[None]:
        return self.run(stage[index], scope)

    async def run(self, ready: _ReadyLine, scope: Scope) -> None:
        line = ready.line
        if line.is_join:
            items = map(self.take, line.reads)
            joined = dict(zip(line.keys, items, strict=True)) if line.keys else tuple(items)
            return self.keep(line.gives, joined)
        if ready.lends:
            lent = {variable: self.take(variable) for variable in ready.lends}
            scope = replace(scope, outer={**scope.outer, **lent})
        return self.keep(line.gives, await ready.code(self.take(line.reads[0]), scope))


def _stages(lines: Sequence[_ReadyLine]) -> Iterator[_Stage]:
    for are_barriers, group in groupby(lines, lambda ready: ready.is_barrier):
        stage = list(group)
        yield _Stage(stage, None if are_barriers else _dependencies(stage))


def _dependencies(stage: Sequence[_ReadyLine]) -> Dependencies | None:
    """Which lines each line needs, unless each model call needs the one before it anyway."""
    position = {ready.line.gives: index for index, ready in enumerate(stage)}
    needs = [{position[used] for used in ready.line.uses if used in position} for ready in stage]
    latest_calls: list[int] = []  # For each line, the last line with a call that it is or follows.
    previous = -1
    for index, ready in enumerate(stage):
        latest = max((latest_calls[needed] for needed in needs[index]), default=-1)
        if ready.has_effects:
            if latest != previous:
                return Dependencies(needs)
            latest = previous = index
        latest_calls.append(latest)
    return None
