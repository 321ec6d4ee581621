"""The draft loop: ask for a turn, run its tools or check its output, and go round again."""

from collections.abc import Sequence
from itertools import count

from agentic.contracts import Shape, show
from agentic.errors import DecodeError, OutputRejected, TooManyTurns
from agentic.flow.nodes import Draft
from agentic.runtime.address import Site
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.events import Rejected, ToolCalled, TurnFinished, TurnStarted
from agentic.runtime.messages import Conversation, Exchange, LenientTurn, ToolCall, ToolResult, Turn
from agentic.runtime.partials import Partials
from agentic.runtime.scope import Code, Scope


class DraftLoop:
    """One draft step. It holds no conversation, so it serves any number of runs at once."""

    def __init__(self, site: Site, step: Draft, bodies: Sequence[Code]) -> None:
        self._site, self._step = site, step
        self._brief = brief = step.brief
        self._tools = {t.name: (t.takes, body) for t, body in zip(brief.tools, bodies, strict=True)}

    async def __call__(self, value: object, scope: Scope) -> object:
        run, limits = scope.run, scope.run.limits
        shown = show(value)
        history: tuple[Exchange, ...] = ()
        rejections = 0
        for number in count(1):
            here = scope.inside("turn", number - 1)
            at = here.at(self._site)
            partials = Partials(run, at, self._brief.output) if run.reader else None
            conversation = Conversation(self._brief, shown, history, partials, self._site.names)
            try:
                turn = await self._ask(conversation, here)
            except BaseException:  # A retry or a fallback may write the answer in its place.
                if partials:
                    partials.void()
                raise
            if turn.calls:
                if partials:
                    partials.void()
                # Before the tools run, since no model would see what they did.
                if number == limits.turns:
                    called = ", ".join(sorted({repr(call.name) for call in turn.calls}))
                    raise _too_many_turns(number, f"was still calling {called}")
                rejections = 0
                history += (Exchange(turn, await self._call_tools(turn, here)),)
                continue
            try:
                return _decoder(self._brief.output, turn).decode(turn.text)
            except DecodeError as error:
                reason = str(error)
            if partials:
                partials.void()
            run.emit(Rejected(at, reason))
            rejections += 1
            if rejections == limits.rejections:
                raise OutputRejected(
                    f"no valid {self._brief.output.name} in {rejections} attempts "
                    f"(`Limits.rejections`). The last was rejected because: {reason}"
                )
            if number == limits.turns:
                raise _too_many_turns(number, f"last gave an output that was rejected: {reason}")
            complaint = f"That answer was rejected: {reason}\nGive a corrected one."
            history += (Exchange(turn, rejection=complaint),)
        raise AssertionError("unreachable")

    async def _ask(self, conversation: Conversation, scope: Scope) -> Turn:
        run, at = scope.run, scope.at(self._site)
        checkpoint()
        if run.observers:
            run.emit(TurnStarted(at, conversation))
        if run.reader:
            await run.reader()
        turn = await run.seam.turn(self._step, conversation, at)
        if run.observers:
            run.emit(TurnFinished(at, turn))
        return turn

    async def _call_tools(self, turn: Turn, scope: Scope) -> tuple[ToolResult, ...]:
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
            value = _decoder(takes, turn).decode(call.arguments)
        except DecodeError as error:
            return self._reject(call, f"The arguments were rejected: {error}", scope)
        if scope.run.observers:
            scope.run.emit(ToolCalled(scope.at(self._site), call))
        return ToolResult(call, show(await body(value, scope)))

    def _reject(self, call: ToolCall, reason: str, scope: Scope) -> ToolResult:
        scope.run.emit(Rejected(scope.at(self._site), reason, call))
        return ToolResult(call, reason)


def _decoder(shape: Shape[object], turn: Turn) -> Shape[object]:
    return shape.lenient if type(turn) is LenientTurn else shape


def _too_many_turns(turns: int, state: str) -> TooManyTurns:
    return TooManyTurns(
        f"no result in {turns} turns; raise `Limits(turns=...)` if it needs more. The model {state}"
    )
