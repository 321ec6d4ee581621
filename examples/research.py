"""An agent: a draft with tools. One tool is plain code, and the other is a judgement.

uv run --extra local examples/research.py [Stegosaurus | Triceratops | Velociraptor]
"""

import sys
from dataclasses import dataclass

from agentic import Agentic, Runtime, act, describe, draft, judge, tool, yes_no
from agentic.integrations.progress import Progress
from agentic.providers import Local


@dataclass
class Record:
    """An entry in the fossil catalogue."""

    text: str
    source: str


@dataclass
class Findings:
    """What the catalogue says about a dinosaur."""

    period: str
    """The geological period in which it lived."""
    diet: str
    found_in: str
    """Where its fossils were found."""
    source: str


# A stand-in for a database. The facts are real, and the sources are made up.
CATALOGUE = {
    "stegosaurus": Record(
        "A plant eater of the Late Jurassic period. Its fossils were found in Wyoming.",
        "Museum catalogue, drawer 12",
    ),
    "triceratops": Record(
        "A plant eater of the Late Cretaceous period. Its fossils were found in Montana.",
        "Museum catalogue, drawer 31",
    ),
    "velociraptor": Record(
        "A meat eater of the Late Cretaceous period. Its fossils were found in Mongolia.",
        "Museum catalogue, drawer 44",
    ),
}


def search(name: str) -> Record | str:
    # An exception would end the run. What the model should hear about is a value.
    return CATALOGUE.get(name.strip().lower(), f"No record. Try one of: {', '.join(CATALOGUE)}")


trustworthy = yes_no(
    "Can this source be trusted?",
    yes="This is a museum or a scientific journal.",
    no="This is a blog or a rumour.",
)

research: Agentic[str, Findings] = draft(
    Findings,
    "Search the fossil catalogue for this dinosaur, and report what it says",
    tools=[
        tool("search", "Search the fossil catalogue by a dinosaur's name", str, act(search)),
        tool("check_source", "Rate how far a source can be trusted", str, judge(trustworthy)),
    ],
)

if __name__ == "__main__":
    hosted = Runtime.from_env()
    judges, drafts = hosted.system_one or Local(), hosted.system_two or Local()
    print(f"Judgements by {judges}\nDrafts by {drafts}\n\n{describe(research)}\n")
    runtime = Runtime(system_one=judges, system_two=drafts, observers=[Progress()])
    print(runtime.run_sync(research, " ".join(sys.argv[1:]) or "Stegosaurus"))
