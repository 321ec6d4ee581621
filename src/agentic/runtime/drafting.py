"""The draft loop: ask for a turn, run its tools or check its output, and go round again."""

from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from agentic.chat import Chat, Message, Said
from agentic.chat.chat import chat_of, log_of
from agentic.contracts import Shown, show
from agentic.errors import (
    ContextOverflow,
    DecodeError,
    OutputRejected,
    TooManyToolCalls,
    TooManyTurns,
)
from agentic.flow.expect import expect_chat, expect_complaint, expect_summary
from agentic.flow.nodes import Draft
from agentic.runtime.address import Site
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.compaction import Compactor
from agentic.runtime.events import Rejected, TurnFinished, TurnStarted
from agentic.runtime.messages import Conversation, Exchange, ToolResult, Turn
from agentic.runtime.partials import Partials
from agentic.runtime.scope import Code, Scope
from agentic.runtime.tool_calls import Toolbox, decoder

# No API takes a request that doesn't end on the user's side.
_BEGIN = Message("note", "Begin the conversation.")
_GO_ON = Message("note", "It is your turn. Go on from here, and answer the user.")
_CUT_OFF = "The step failed during this turn's calls, so this one may or may not have had effects."


class DraftLoop:
    """One draft or `converse`. It holds no conversation, so it serves any number of runs."""

    def __init__(self, site: Site, step: Draft, bodies: Sequence[Code]) -> None:
        self._site, self._step = site, step
        self._brief = brief = step.brief
        self._tools = Toolbox(site, brief.tools, bodies[: len(brief.tools)])
        self._check = bodies[len(brief.tools)] if step.has_check else None
        self._compactor = Compactor(brief, step.compact_over) if step.compact_over else None
        self._summariser = bodies[-1:]

    def __call__(self, value: object, scope: Scope) -> Awaitable[object]:
        start = self._begun(value)
        if self._step.ends_with_reply:
            return self._turns(start, scope)
        body = partial(self._turns, start, scope)
        return scope.run.seam.draft(self._step, start, body, scope.at(self._site))

    async def _turns(self, so_far: Conversation, scope: Scope) -> object:
        run, limits = scope.run, scope.run.limits
        calling: Turn | None = None
        rejections = 0
        try:
            for number in count(1):
                here = scope.inside("turn", number - 1)
                if self._compactor:
                    so_far = await self._compactor.fitted(so_far, partial(self._summarise, here))
                partials = Partials(run, here.at(self._site), self._brief) if run.reader else None
                turn = await self._ask(so_far, partials, here)
                if self._compactor:
                    so_far = replace(so_far, earlier=self._compactor.corrected(so_far, turn))
                if turn.calls:
                    # Before the tools run, since no model would see what they did.
                    if number == limits.turns:
                        called = ", ".join(sorted({repr(call.name) for call in turn.calls}))
                        raise _too_many_turns(number, f"was still calling {called}")
                    rejections, calling = 0, turn
                    so_far = _after(so_far, Exchange(turn, await self._tools.run(turn, here)))
                    calling = None
                    continue
                output, reason = await self._checked(turn, partials, here)
                if reason is None:
                    if not self._brief.is_chat:
                        return output
                    return Said(output, chat_of(_after(so_far, Exchange(turn)).log()))
                run.emit(Rejected(here.at(self._site), reason))
                complaint = f"That answer was rejected: {reason}\nGive a corrected one."
                so_far = _after(so_far, Exchange(turn, rejection=complaint))
                rejections += 1
                if rejections == limits.rejections:
                    raise OutputRejected(
                        f"no valid {self._brief.output.name} in {rejections} attempts "
                        f"(`Limits.rejections`). The last was rejected because: {reason}"
                    )
                if number == limits.turns:
                    raise _too_many_turns(
                        number, f"last gave an output that was rejected: {reason}"
                    )
        except (TooManyTurns, TooManyToolCalls, OutputRejected, ContextOverflow) as error:
            # In place of a sub-agent's, which whoever catches it out here would take for theirs.
            if calling:
                results = tuple(ToolResult(call, _CUT_OFF) for call in calling.calls)
                so_far = _after(so_far, Exchange(calling, results))
            error.chat = chat_of(so_far.log())
            raise
        raise AssertionError("unreachable")

    def _begun(self, value: object) -> Conversation:
        if not self._brief.is_chat:
            return Conversation(self._brief, show(value), (), None, self._site.names)
        log = log_of(expect_chat(value))
        if not log.messages or log.messages[-1].role == "assistant":
            log = log.plus(_GO_ON if log.messages else _BEGIN)
        asked = next((said for said in reversed(log.messages) if said.role == "user"), None)
        latest = Shown(asked.text, media=asked.media) if asked else Shown(None)
        return Conversation(self._brief, latest, (), None, self._site.names, log)

    async def _ask(self, so_far: Conversation, partials: Partials | None, scope: Scope) -> Turn:
        run, at = scope.run, scope.at(self._site)
        conversation = replace(so_far, listener=partials) if partials else so_far
        try:
            checkpoint()
            if run.observers:
                run.emit(TurnStarted(at, conversation))
            if run.reader:
                await run.reader()
            turn = await run.seam.turn(self._step, conversation, at)
        except BaseException:  # A retry or a fallback may write the answer in its place.
            if partials:
                partials.void()
            raise
        if partials:
            partials.catch_up(turn)
        if run.observers:
            run.emit(TurnFinished(at, turn))
        if partials and turn.calls and not self._brief.output.is_plain_text:
            partials.void()
        return turn

    async def _checked(
        self, turn: Turn, partials: Partials | None, scope: Scope
    ) -> tuple[object, str | None]:
        """The turn's output, and why it is rejected if it is."""
        is_accepted = False
        try:
            try:
                output = decoder(self._brief.output, turn).decode(turn.text)
            except DecodeError as error:
                return None, str(error)
            reason = expect_complaint(await self._check(output, scope)) if self._check else None
            if not self._step.ends_with_reply:
                reason = scope.run.seam.complaint(reason, scope.at(self._site))
            is_accepted = reason is None
            return output, reason
        finally:
            if partials and not is_accepted:
                partials.void()

    async def _summarise(self, scope: Scope, older: Chat, piece: int) -> str:
        return expect_summary(await self._summariser[0](older, scope.inside("round", piece)))


def _after(so_far: Conversation, exchange: Exchange) -> Conversation:
    history = (*so_far.history, exchange)
    return Conversation(so_far.brief, so_far.input, history, None, so_far.names, so_far.earlier)


def _too_many_turns(turns: int, state: str) -> TooManyTurns:
    return TooManyTurns(
        f"no result in {turns} turns; raise `Limits(turns=...)` if it needs more, or go on from "
        f"this error's `chat`. The model {state}"
    )
