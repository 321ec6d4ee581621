"""Running the tool calls of one turn."""

from collections.abc import Sequence

from agentic.contracts import Shape, show
from agentic.errors import DecodeError
from agentic.flow.nodes import ToolSpec
from agentic.runtime.address import Site
from agentic.runtime.events import Rejected, ToolCalled
from agentic.runtime.messages import LenientTurn, ToolCall, ToolResult, Turn
from agentic.runtime.scope import Code, Scope


class Toolbox:
    """The tools of one draft, ready to run."""

    def __init__(self, site: Site, specs: Sequence[ToolSpec], bodies: Sequence[Code]) -> None:
        self._site = site
        self._tools = {t.name: (t.takes, body) for t, body in zip(specs, bodies, strict=True)}

    async def run(self, turn: Turn, scope: Scope) -> tuple[ToolResult, ...]:
        """One result for each of the turn's calls, which run side by side."""
        calls = turn.calls
        results = await scope.side_by_side(
            "call", len(calls), lambda index, here: self._call(calls[index], turn, here), len(calls)
        )
        return tuple(results)

    async def _call(self, call: ToolCall, turn: Turn, scope: Scope) -> ToolResult:
        if call.name not in self._tools:
            offered = ", ".join(self._tools) or "none"
            return self._reject(call, f"There is no tool {call.name!r}. Tools: {offered}.", scope)
        takes, body = self._tools[call.name]
        try:
            value = decoder(takes, turn).decode(call.arguments)
        except DecodeError as error:
            return self._reject(call, f"The arguments were rejected: {error}", scope)
        if scope.run.observers:
            scope.run.emit(ToolCalled(scope.at(self._site), call))
        return ToolResult(call, show(await body(value, scope)))

    def _reject(self, call: ToolCall, reason: str, scope: Scope) -> ToolResult:
        scope.run.emit(Rejected(scope.at(self._site), reason, call))
        return ToolResult(call, reason)


def decoder(shape: Shape[object], turn: Turn) -> Shape[object]:
    """The contract by which what `turn` wrote is read."""
    return shape.lenient if type(turn) is LenientTurn else shape
