"""Running the tool calls of one turn."""

from collections.abc import Sequence

from agentic.chat import ToolCall
from agentic.contracts import Shape, Shown, show
from agentic.errors import DecodeError
from agentic.flow.briefs import ToolSpec
from agentic.flow.tool_errors import ToolFailed
from agentic.flow.tools import FunctionSpec
from agentic.runtime.address import Site
from agentic.runtime.events import Rejected, ToolCalled
from agentic.runtime.messages import LenientTurn, ToolResult, Turn
from agentic.runtime.scope import Code, Scope


class ShownText(Shown):
    """A function's text, which a model reads as it is."""

    @property
    def text(self) -> str:
        """The text, with no quotes and no escapes."""
        return str(self.data)


class Toolbox:
    """The tools of one draft, ready to run."""

    def __init__(self, site: Site, specs: Sequence[ToolSpec], bodies: Sequence[Code]) -> None:
        self._site = site
        self._tools = {t.name: (t, body) for t, body in zip(specs, bodies, strict=True)}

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
        spec, body = self._tools[call.name]
        try:
            value = decoder(spec.takes, turn).decode(call.arguments)
        except DecodeError as error:
            return self._reject(call, f"The arguments were rejected: {error}", scope)
        if scope.run.observers:
            scope.run.emit(ToolCalled(scope.at(self._site), call))
        try:
            shown = show(await body(value, scope))
        except ToolFailed as failure:
            return self._reject(call, str(failure), scope)
        return ToolResult(call, _as_text(shown) if isinstance(spec, FunctionSpec) else shown)

    def _reject(self, call: ToolCall, reason: str, scope: Scope) -> ToolResult:
        scope.run.emit(Rejected(scope.at(self._site), reason, call))
        return ToolResult(call, reason)


def _as_text(shown: Shown) -> Shown:
    # Blank text keeps its quotes, since providers refuse an empty message.
    is_text = isinstance(shown.data, str) and shown.data.strip() and not shown.glossary
    return ShownText(shown.data) if is_text else shown


def decoder(shape: Shape[object], turn: Turn) -> Shape[object]:
    """The contract by which what `turn` wrote is read."""
    return shape.lenient if type(turn) is LenientTurn else shape
