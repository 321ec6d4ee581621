"""Judges that a runtime takes."""

from typing import assert_type

from agentic import Choice, Example, Options, Runtime, YesNo, choice, score, yes_no
from agentic.evals import Report, threshold
from agentic.providers import (
    Anthropic,
    Cascade,
    Fallback,
    Jev,
    Learned,
    Local,
    OpenAI,
    OpenAIDecisions,
)

Runtime(system_one=OpenAIDecisions(), system_two=OpenAI())
Runtime(system_one=Cascade(Local(), Fallback(OpenAIDecisions(), Anthropic()), sure=0.9))
Runtime(roles={"triage": Cascade(Cascade(Local(), Jev(), sure=0.99), Anthropic(), sure=0.8)})


class Size(Options):
    SMALL = "Fits in a pocket"
    LARGE = "Needs a van"


def learn(report: Report[Choice[Size]], answers: list[Example[str, Choice[Size]]]) -> None:
    cheap = Learned().learn(choice(Size, "How big?"), [Example("a key", Size.SMALL)])
    cheap = cheap.learn(score(Size, "How big?"), [Example("a bed", Size.LARGE)])
    cheap = cheap.learn(choice(Size, "How big?"), answers)
    cheap = cheap.learn(yes_no("Is it big?"), [Example("a bed", YesNo(0.9))])
    cheap = cheap.learn(yes_no("Is it big?"), [Example("a key", False)])
    sure = assert_type(threshold(report, precision=0.95).value, float)
    Runtime(system_one=Cascade(cheap, Jev(), sure=sure))
