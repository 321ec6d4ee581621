"""An LLM tells jokes, and a decision model filters and reviews them.

uv run --extra local examples/jokes.py [TOPIC]
"""

import sys
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from agentic import (
    Agentic,
    Options,
    Runtime,
    Score,
    YesNo,
    ask,
    choose,
    describe,
    draft,
    each,
    identity,
    judge,
    score,
    yes_no,
)
from agentic.integrations.progress import Progress
from agentic.providers import Local


@dataclass
class Joke:
    """A joke in two parts."""

    setup: str
    punchline: str
    """The last line, with no explanation after it."""


class Groan(Options):
    """How loudly the room groans."""

    FAINT = "The joke is clever."
    CLEAR = "The joke is silly."
    DEAFENING = "The joke is a terrible pun."


@dataclass
class Review:
    funny: YesNo
    groan: Score[Groan]


is_a_joke = yes_no("Is it a joke?", yes="This is a joke.", no="This is a serious statement.")
is_gentle = yes_no("Is it fit for children?", no="This is about violence or sex.")

review = judge(ask(yes_no("Is it funny?"), score(Groan, "How loud is the groan?")).into(Review))

make_gentle = identity(Joke).gate(0.9, is_gentle) >> choose(
    draft(Joke, "Rewrite this joke so that it suits children"), identity(Joke)
)

tell = draft(
    Annotated[list[Joke], Field(min_length=3, max_length=3)],
    "Tell three different jokes about this topic",
)

show: Agentic[str, list[tuple[Joke, Review]]] = tell.keep(0.5, is_a_joke) >> each(
    make_gentle.alongside(review)
)

if __name__ == "__main__":
    hosted = Runtime.from_env()
    judges, drafts = hosted.system_one or Local(), hosted.system_two or Local()
    print(f"Judgements by {judges}\nDrafts by {drafts}\n\n{describe(show)}\n")
    runtime = Runtime(system_one=judges, system_two=drafts, observers=[Progress()])
    for joke, verdict in runtime.run_sync(show, " ".join(sys.argv[1:]) or "animals"):
        print(f"\n{joke.setup}\n{joke.punchline}")
        print(f"  funny: {verdict.funny.yes:.0%}, groan: {verdict.groan.position:.1f} of 2")
