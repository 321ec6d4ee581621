"""Which act is running, for `idempotency_key`."""

from contextvars import ContextVar
from dataclasses import dataclass

from agentic.runtime.address import Address


@dataclass(slots=True)
class CurrentAct:
    """One call of an act's function."""

    run: object
    at: Address
    input: object
    key: str = ""
    """Its idempotency key: given by a journal, or else made when the act first asks for it."""


# It is set and never reset, which would cost a coroutine for each act.
current_act: ContextVar[CurrentAct | None] = ContextVar("current_act", default=None)
