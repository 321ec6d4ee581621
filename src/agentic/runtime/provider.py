"""What a provider has to do, and what more it may do."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

from agentic.flow.briefs import Brief
from agentic.questions import Question
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict

Need: TypeAlias = Brief | tuple[Question, ...]
"""What a step will ask of a model, as far as that is known before the run."""


class SystemOne(Protocol):
    """Answers `judge` steps with probabilities."""

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer every question of the request."""
        ...


class SystemTwo(Protocol):
    """Answers `draft` steps, one turn at a time. The runtime runs the tools."""

    async def turn(self, conversation: Conversation, /) -> Turn:
        """Take exactly one turn."""
        ...


Model: TypeAlias = SystemOne | SystemTwo


class Provider:
    """An optional base for a model that has settings, limits or connections."""

    is_test_double: bool = False
    """True if no real model is behind it. On a runtime with no `roles`, it then takes any role."""

    def identify(self, need: Need) -> ModelId:
        """Who would answer `need`. This reads no key and loads no model."""
        return ModelId(type(self).__name__)

    def candidates(self, need: Need) -> Sequence[ModelId]:
        """Everyone who might answer `need`. A money budget needs a price for each."""
        return (self.identify(need),)

    def faults(self, need: Need) -> Sequence[str]:
        """Why `need` would fail here, such as a missing key, found without a call."""
        return ()

    async def aclose(self) -> None:
        """Release what was opened on the running event loop. A later call opens it again."""


def is_test_double(model: object) -> bool:
    """Whether `model` says that it is one, whether or not it derives from `Provider`."""
    return isinstance(model, Provider) and model.is_test_double


def identify(model: Model, need: Need) -> ModelId:
    """Who would answer `need`, whether or not `model` derives from `Provider`."""
    return model.identify(need) if isinstance(model, Provider) else ModelId(type(model).__name__)


def candidates_of(model: Model, need: Need) -> Sequence[ModelId]:
    """Everyone who might answer, whether or not `model` derives from `Provider`."""
    return model.candidates(need) if isinstance(model, Provider) else [identify(model, need)]


def faults_of(model: Model, need: Need) -> Sequence[str]:
    """Why `need` would fail, whether or not `model` derives from `Provider`."""
    return model.faults(need) if isinstance(model, Provider) else ()
