"""Mistakes in choosing a judge, one on each line."""

from agentic import Runtime
from agentic.evals import Report, threshold
from agentic.providers import Anthropic, Cascade, Jev, Learned, OpenAI, OpenAIDecisions
from agentic.testing import scripted

decisions_draft = Runtime(system_two=OpenAIDecisions())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
cascade_drafts = Runtime(system_two=Cascade(OpenAI(), Anthropic(), sure=0.9))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
cascade_of_a_drafter = Cascade(scripted([]), Jev(), sure=0.9)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
cascade_without_sure = Cascade(Jev(), Anthropic())  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
learned_drafts = Runtime(system_two=Learned())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]


def certify(drafts: Report[str]) -> None:
    threshold(drafts, precision=0.95)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
