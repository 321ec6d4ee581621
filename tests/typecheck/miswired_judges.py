"""Mistakes in choosing a judge, one on each line."""

from agentic import Runtime
from agentic.providers import Anthropic, Cascade, Jev, OpenAI, OpenAIDecisions
from agentic.testing import scripted

decisions_draft = Runtime(system_two=OpenAIDecisions())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
cascade_drafts = Runtime(system_two=Cascade(OpenAI(), Anthropic(), sure=0.9))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
cascade_of_a_drafter = Cascade(scripted([]), Jev(), sure=0.9)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
cascade_without_sure = Cascade(Jev(), Anthropic())  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
