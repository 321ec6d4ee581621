"""Research that hands its parts on to itself, and revises each report until a judge approves.

uv run --extra local examples/delegated_research.py [dinosaurs | herbivores | Stegosaurus]
"""

import sys
from dataclasses import dataclass, field

from agentic import (
    Agentic,
    Limits,
    Runtime,
    Value,
    act,
    arr,
    choose,
    describe,
    draft,
    each,
    identity,
    join,
    loop,
    or_else,
    recursive,
    workflow,
    yes_no,
)
from agentic.errors import TooManyRounds
from agentic.integrations.progress import Progress
from agentic.providers import Local


@dataclass
class Entry:
    """A page of the fossil catalogue."""

    text: str
    see_also: list[str] = field(default_factory=list[str])


@dataclass
class Report:
    where_fossils_were_found: str


# A stand-in for a search engine.
CATALOGUE = {
    "dinosaurs": Entry(
        "Reptiles of the Mesozoic era.", ["herbivores", "Velociraptor", "gift shop"]
    ),
    "herbivores": Entry("Dinosaurs that ate plants.", ["Stegosaurus", "Triceratops"]),
    "stegosaurus": Entry("Stegosaurus ate plants. Its fossils were found in Wyoming."),
    "triceratops": Entry("Triceratops ate plants. Its fossils were found in Montana."),
    "velociraptor": Entry("Velociraptor ate meat. Its fossils were found in Mongolia."),
}


def look_up(subject: str) -> Entry:
    return CATALOGUE.get(subject.strip().lower(), Entry("The catalogue has nothing on this."))


def unapproved(report: Report) -> Report:
    return Report(f"Not approved: {report.where_fossils_were_found}")


relevant = yes_no("Is it about animals?", yes="This is an animal.", no="This is a shop.")
specific = yes_no(
    "Is it specific?", yes="This says where fossils were found.", no="This names no place."
)


@recursive
def research(again: Agentic[str, Report]) -> Agentic[str, Report]:
    @workflow
    def study(subject: Value[str]) -> Value[Report]:
        entry = subject >> act(look_up)
        leads = entry.map(lambda it: it.see_also) >> identity(list[str]).keep(0.5, relevant)
        findings = leads >> each(again).named("delegate")
        report = join(entry=entry, findings=findings) >> draft(
            Report, "Say where fossils were found"
        )

        @workflow
        def revise(rejected: Value[Report]) -> Value[Report]:  # It reads the sources from outside.
            sources = join(entry=entry, findings=findings, rejected=rejected)
            return sources >> draft(Report, "Rewrite the report to say where fossils were found")

        until_approved = or_else(
            loop(revise.gate(0.5, specific)), arr(unapproved), on=TooManyRounds
        )
        review = identity(Report).gate(0.5, specific) >> choose(until_approved, identity(Report))
        return report >> review.named("review")

    return study


if __name__ == "__main__":
    hosted = Runtime.from_env()
    judges, drafts = hosted.system_one or Local(), hosted.system_two or Local()
    print(f"Judgements by {judges}\nDrafts by {drafts}\n\n{describe(research)}\n")
    limits = Limits(depth=3, rounds=2)
    runtime = Runtime(system_one=judges, system_two=drafts, limits=limits, observers=[Progress()])
    print(runtime.run_sync(research, " ".join(sys.argv[1:]) or "dinosaurs"))
