"""Every error that the library raises.

```text
AgenticError
├─ FlowError                a mistake in how a flow is put together
├─ RuleBroken               a flow has a path that a rule forbids
├─ DecodeError              data that doesn't fit its type
├─ LimitError               a step that doesn't converge
│  ├─ TooManyTurns
│  ├─ TooManyToolCalls
│  ├─ TooManyRounds
│  ├─ TooDeep
│  └─ OutputRejected
├─ StepTimeout
├─ ToolServerError          an MCP server that can't be reached, or breaks the protocol
├─ ProviderError            a model call that gave no usable answer
│  ├─ Refused
│  ├─ Truncated
│  ├─ ContextOverflow
│  ├─ SchemaFailed
│  ├─ BadKey
│  ├─ QuotaSpent
│  ├─ RateLimited
│  ├─ Unavailable
│  ├─ BadRequest
│  └─ BadReply
└─ FatalError               never handled by `catch`, `retry` or `or_else`
   ├─ ContractError
   ├─ ConfigError
   │  ├─ PreflightError
   │  └─ MissingExtra
   ├─ BudgetSpent
   ├─ BatchError
   ├─ RecordingError
   │  └─ ReplayMiss
   ├─ ScriptError
   └─ DurableError
      └─ ResultNotStored
```
"""

import copyreg
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agentic.usage import Shares, Spend, Usage

if TYPE_CHECKING:
    from agentic.chat import Chat

__all__ = [
    "AgenticError",
    "BadKey",
    "BadReply",
    "BadRequest",
    "BatchError",
    "BudgetSpent",
    "ConfigError",
    "ContextOverflow",
    "ContractError",
    "DecodeError",
    "DurableError",
    "FatalError",
    "Fault",
    "FlowError",
    "LimitError",
    "MissingExtra",
    "OutputRejected",
    "PreflightError",
    "ProviderError",
    "QuotaSpent",
    "RateLimited",
    "RecordingError",
    "Refused",
    "ReplayMiss",
    "ResultNotStored",
    "RuleBroken",
    "SchemaFailed",
    "ScriptError",
    "StepTimeout",
    "TooDeep",
    "TooManyRounds",
    "TooManyToolCalls",
    "TooManyTurns",
    "ToolServerError",
    "Truncated",
    "Unavailable",
]


class AgenticError(Exception):
    """The root of the library's errors."""

    step: str = ""
    """The step that failed, once a run has seen the error."""

    def __str__(self) -> str:
        return f"{self.step}: {super().__str__()}" if self.step else super().__str__()

    def __reduce__(self) -> tuple[object, ...]:
        # Subclasses build their message in `__init__`, so a copy must not call it again.
        return vars(copyreg)["__newobj__"], (type(self), *self.args), vars(self)


class FlowError(AgenticError, TypeError, ValueError):
    """A flow is put together wrongly. The message has the fix."""


class RuleBroken(AgenticError, AssertionError):
    """A step can start before one that must come first. `path` is one way that it happens."""

    def __init__(self, step: str, before: str, path: Sequence[str]) -> None:
        ends = path if len(path) <= 30 else [*path[:10], f"({len(path) - 25} more)", *path[-15:]]
        way = "\n  → ".join(ends)
        super().__init__(f"{before!r} can start before {step!r} has finished:\n    {way}")
        self.path: tuple[str, ...] = tuple(path)


class DecodeError(AgenticError, ValueError):
    """Data doesn't fit its type. The message names each field and the rule that it breaks."""


class LimitError(AgenticError):
    """A step reached one of the runtime's `Limits` without a result."""


class TooManyTurns(LimitError):
    """A draft kept calling tools."""

    chat: "Chat"
    """The conversation so far, from which a `converse` can go on."""


class TooManyToolCalls(LimitError):
    """One reply of a model had more tool calls than a turn may make. None of them has run."""

    chat: "Chat"
    """The conversation before that reply, from which a `converse` can go on."""


class TooManyRounds(LimitError):
    """A loop's condition never held."""

    value: object
    """What the next round would have been given."""


class TooDeep(LimitError):
    """A recursive flow called itself more deeply than `Limits.depth` allows."""


class OutputRejected(LimitError):
    """A draft's output failed its checks too many times in a row."""

    chat: "Chat"
    """The conversation so far, from which a `converse` can go on."""


class StepTimeout(AgenticError, TimeoutError):
    """A flow under `.timeout` took too long."""

    @classmethod
    def after(cls, seconds: float) -> "StepTimeout":
        """The error for a timeout of `seconds`, the same live, replayed and resumed."""
        return cls(f"no result after {seconds:g} s")


class ToolServerError(AgenticError):
    """An MCP server gave no result. A tool that reports its own failure doesn't raise this."""


class ProviderError(AgenticError):
    """A model call gave no usable answer."""

    shares: Shares = ()
    """Whose `usage` it is, if several models were asked."""

    def __init__(
        self,
        message: str,
        *,
        provider: str = "",
        status: int | None = None,
        request_id: str | None = None,
        usage: Usage | None = None,
    ) -> None:
        facts = {"": provider, "HTTP ": status, "request ": request_id}
        source = ", ".join(f"{label}{fact}" for label, fact in facts.items() if fact)
        super().__init__(f"{message} ({source})" if source else message)
        self.message: str = message
        self.provider: str = provider
        self.status: int | None = status
        self.request_id: str | None = request_id
        self.usage: Usage | None = usage
        """What the call was billed for all the same, if the provider said."""


class Refused(ProviderError):
    """The model, or a filter in front of it, declined to answer."""


class Truncated(ProviderError):
    """The reply was cut off by the output limit."""


class ContextOverflow(ProviderError):
    """The request is longer than the model reads."""

    chat: "Chat | None" = None
    """The conversation that didn't fit, unless the request was a judgement."""


class SchemaFailed(ProviderError):
    """The provider rejected the schema, or could not hold the model to it."""


class BadKey(ProviderError):
    """The provider rejected the credentials."""


class QuotaSpent(ProviderError):
    """The account has no credit left, so waiting won't help."""


class RateLimited(ProviderError):
    """The provider was still limiting requests after every retry."""


class Unavailable(ProviderError):
    """The provider was unreachable, overloaded or failing after every retry."""


class BadRequest(ProviderError):
    """The provider rejected the request for another reason."""


class BadReply(ProviderError):
    """The reply doesn't follow the provider's protocol, or is too large."""


class FatalError(AgenticError):
    """Ends the run: `catch`, `retry` and `or_else` let it through."""


class ContractError(FatalError, TypeError):
    """A type or a value can't be shown to a model. The message names the field."""


class ConfigError(FatalError, ValueError):
    """A runtime or a provider is set up wrongly."""


@dataclass(frozen=True)
class Fault:
    """One reason why a runtime can't run a flow."""

    step: str
    problem: str

    def __str__(self) -> str:
        return f"{self.step}: {self.problem}"


class PreflightError(ConfigError):
    """The runtime can't run the flow. No step has run, unless a recording had answered so far."""

    def __init__(self, faults: Sequence[Fault], *, has_begun: bool = False) -> None:
        steps: dict[str, list[str]] = {}
        for fault in faults:
            steps.setdefault(fault.problem, []).append(fault.step)
        lines = [
            "the steps so far have run, but this runtime can't ask for what the recording lacks:"
            if has_begun
            else "this runtime can't run the flow, so no step was run:"
        ]
        for problem, names in steps.items():
            lines += [f"- {problem}", *(f"    at {name}" for name in names)]
        super().__init__("\n".join(lines))
        self.faults: tuple[Fault, ...] = tuple(faults)


class MissingExtra(ConfigError, ImportError):
    """A feature needs an extra that isn't installed."""


@contextmanager
def needs_extra(extra: str) -> Generator[None]:
    """Turn a failed import in the block into an error that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"this needs the `{extra}` extra ({error.name} is not installed). From a clone of "
            f'agentic, run `pip install ".[{extra}]"`, or `uv sync --extra {extra}`'
        ) from error


def require_extra(extra: str, *packages: str) -> None:
    """Raise as `needs_extra` does unless `packages` are installed, without loading them."""
    from importlib.util import find_spec

    with needs_extra(extra):
        for package in packages:
            if find_spec(package) is None:
                raise ModuleNotFoundError(name=package)


class BudgetSpent(FatalError):
    """The run has used up a budget of its `Limits`."""

    def __init__(self, budget: str, spent: Spend) -> None:
        super().__init__(f"the budget of {budget} is spent, after {spent}")
        self.spent: Spend = spent


class BatchError(FatalError):
    """A provider's batch can't be kept track of or collected, or was cancelled there."""


class RecordingError(FatalError):
    """A recording can't be read or written."""


class ReplayMiss(RecordingError):
    """The recording has no answer to a request."""


class ScriptError(FatalError, AssertionError):
    """A test's script doesn't fit the calls that the flow made."""


class DurableError(FatalError):
    """A durable run can't be stored, resumed or answered as asked."""


class ResultNotStored(DurableError):
    """An act has returned, but its result can't be stored. It won't run again unless you ask."""

    def __init__(self, run: str, key: str, reason: str) -> None:
        super().__init__(
            f"the act has run, with the idempotency key {key}, but {reason}. The run {run!r} goes "
            "on once you call `supply_result` with what the act gave, or `try_again` to repeat it"
        )
        self.run: str = run
        self.key: str = key
        """The act's idempotency key."""
