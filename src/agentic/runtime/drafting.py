"""The draft loop: ask for a turn, run its tools or check its output, and go round again."""

from collections.abc import Sequence
from itertools import count

from agentic.contracts import show
from agentic.errors import DecodeError, OutputRejected, TooManyTurns
from agentic.flow.nodes import Draft
from agentic.runtime.address import Site
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.events import Rejected, TurnFinished, TurnStarted
from agentic.runtime.messages import Conversation, Exchange, Turn
from agentic.runtime.partials import Partials
from agentic.runtime.scope import Code, Scope
from agentic.runtime.tool_calls import Toolbox, decoder


class DraftLoop:
    """One draft step. It holds no conversation, so it serves any number of runs at once."""

    def __init__(self, site: Site, step: Draft, bodies: Sequence[Code]) -> None:
        self._site, self._step = site, step
        self._brief = brief = step.brief
        self._tools = Toolbox(site, brief.tools, bodies)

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
                history += (Exchange(turn, await self._tools.run(turn, here)),)
                continue
            try:
                return decoder(self._brief.output, turn).decode(turn.text)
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


def _too_many_turns(turns: int, state: str) -> TooManyTurns:
    return TooManyTurns(
        f"no result in {turns} turns; raise `Limits(turns=...)` if it needs more. The model {state}"
    )
