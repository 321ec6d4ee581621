"""Judges that a runtime takes."""

from agentic import Runtime
from agentic.providers import Anthropic, Cascade, Fallback, Jev, Local, OpenAI, OpenAIDecisions

Runtime(system_one=OpenAIDecisions(), system_two=OpenAI())
Runtime(system_one=Cascade(Local(), Fallback(OpenAIDecisions(), Anthropic()), sure=0.9))
Runtime(roles={"triage": Cascade(Cascade(Local(), Jev(), sure=0.99), Anthropic(), sure=0.8)})
