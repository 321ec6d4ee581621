"""What observers and streams are told. Each event has its step's address, `at`, and `names`."""

from agentic.runtime.address import Address, Site
from agentic.runtime.events import (
    Done,
    Event,
    Judged,
    Observer,
    PartialOutput,
    PartialVoided,
    Rejected,
    RunEnded,
    RunStarted,
    StepFailed,
    StepFinished,
    StepStarted,
    TextDelta,
    ToolCalled,
    TurnFinished,
    TurnStarted,
)

__all__ = [
    "Address",
    "Done",
    "Event",
    "Judged",
    "Observer",
    "PartialOutput",
    "PartialVoided",
    "Rejected",
    "RunEnded",
    "RunStarted",
    "Site",
    "StepFailed",
    "StepFinished",
    "StepStarted",
    "TextDelta",
    "ToolCalled",
    "TurnFinished",
    "TurnStarted",
]
