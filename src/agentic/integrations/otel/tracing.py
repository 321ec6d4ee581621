"""The observer that turns events into spans."""

from contextvars import ContextVar, Token
from dataclasses import dataclass

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode, TracerProvider

from agentic import events
from agentic.contracts.faults import message_of
from agentic.errors import ConfigError, ProviderError
from agentic.events import Address, Event, Site
from agentic.flow.labels import is_glue
from agentic.integrations.otel import conventions
from agentic.integrations.otel.content import content_of
from agentic.integrations.otel.conventions import Heading
from agentic.runtime import ModelId, ToolCall


@dataclass(slots=True)
class _Frame:
    """An open span."""

    owner: "Tracing"
    at: Address
    span: Span
    attached: Token[Context]
    outer: "_Frame | None"
    model: ModelId | None = None
    call: ToolCall | None = None
    """In a draft, the call whose tool starts next. Nothing is awaited in between."""


# Observers run in the step's own task, and a task inherits this from the step that starts it. So
# each branch of each run has its own stack of frames, and the observer holds no state.
_innermost: ContextVar[_Frame | None] = ContextVar("agentic.otel", default=None)


class Tracing:
    """An observer that traces runs: `Runtime(..., observers=[Tracing()])`.

    Spans go to `tracer_provider`, or else to the global one. Prompts, outputs and the texts of
    errors are left out unless you ask for `content`.
    """

    def __init__(
        self, *, tracer_provider: TracerProvider | None = None, content: bool = False
    ) -> None:
        self._tracer = trace.get_tracer("agentic", tracer_provider=tracer_provider)
        self._content = content

    def __call__(self, event: Event) -> None:
        """Open, add to or close a span."""
        frame = _innermost.get()
        if isinstance(event, events.RunStarted):
            if frame is not None and frame.at is event.at:  # A task has just one current span.
                raise ConfigError("a run takes one `Tracing`: give its provider several exporters")
            self._open(event.at, conventions.of_run(event.at.site))
        elif frame is not None and frame.owner is self:
            self._within(frame, event)

    def _within(self, frame: _Frame, event: Event) -> None:
        match event:
            case events.StepStarted():
                self._start_step(frame, event)
            case events.StepFinished() | events.RunEnded(error=None):
                if frame.at is event.at:
                    self._close(frame, event)
            case events.StepFailed(error=error) | events.RunEnded(error=BaseException() as error):
                self._fail(frame, event, error)
            case events.TurnStarted():
                turn = self._open(event.at, conventions.of_turn(event.at, frame.model))
                self._add_content(turn.span, event)
            case events.TurnFinished():
                frame.span.set_attributes(conventions.of_reply(event.turn))
                self._close(frame, event)
            case events.Judged():
                frame.span.set_attributes(conventions.of_reply(event.verdict))
                self._add_content(frame.span, event)
            case events.ToolCalled():
                frame.call = event.call
            case events.Rejected():
                what = {"agentic.rejected": "tool_call" if event.call else "output"}
                why = {"agentic.reason": event.reason} if self._content else {}
                frame.span.add_event("agentic.rejected", what | why)
            case _:
                pass

    def _start_step(self, outer: _Frame, step: events.StepStarted) -> None:
        site = step.at.site
        if is_glue(site.kind, is_named=site.is_named) or _repeats_the_run(site, outer):
            return
        call = outer.call if site.is_tool else None
        frame = self._open(step.at, conventions.of_step(step, call))
        frame.model = step.model
        if call and self._content:
            frame.span.set_attribute("gen_ai.tool.call.arguments", call.arguments)

    def _fail(self, frame: _Frame, event: Event, error: BaseException) -> None:
        at = event.at
        if isinstance(event, events.StepFailed) and is_glue(
            at.site.kind, is_named=at.site.is_named
        ):
            frame = self._open(at, conventions.of_step(events.StepStarted(at, None)))
        elif frame.at.site is at.site:
            is_turn = frame.at is not at
            is_call = is_turn or at.site.kind == "judge"
            if is_call and isinstance(error, ProviderError) and error.usage:
                frame.span.set_attributes(conventions.of_usage(error.usage))
            # A turn that fails has no event of its own, so it ends with its draft.
            if is_turn and frame.outer:
                self._close(frame, event, error)
                frame = frame.outer
        if frame.at is at:
            self._close(frame, event, error)

    def _open(self, at: Address, heading: Heading) -> _Frame:
        span = self._tracer.start_span(heading.name, None, heading.kind, heading.attributes)
        attached = context.attach(trace.set_span_in_context(span))
        frame = _Frame(self, at, span, attached, _innermost.get())
        _innermost.set(frame)
        return frame

    def _close(self, frame: _Frame, event: Event, error: BaseException | None = None) -> None:
        try:
            if error is None:
                self._add_content(frame.span, event)
            else:
                self._add_error(frame.span, error)
        finally:
            _innermost.set(frame.outer)
            context.detach(frame.attached)
            frame.span.end()

    def _add_content(self, span: Span, event: Event) -> None:
        if self._content and span.is_recording():
            span.set_attributes(content_of(event))

    def _add_error(self, span: Span, error: BaseException) -> None:
        if not isinstance(error, Exception):
            span.set_attribute("agentic.cancelled", True)
            return
        kind = type(error)
        name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        span.set_attribute("error.type", name)
        span.set_status(StatusCode.ERROR, message_of(error) if self._content else None)


def _repeats_the_run(site: Site, outer: _Frame) -> bool:
    whole = outer.at.site
    is_whole = site.node is whole.node and not whole.place
    return is_whole and site.kind in ("sequence", "workflow", "recursive")
