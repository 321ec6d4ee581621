"""A school poster about dinosaurs, made by two kinds of model and some plain code.

An LLM lists prehistoric animals, a decision model says what each one was, and code keeps the
sure dinosaurs. Each of those gets a picture and a playing card, side by side.

    uv run --extra local examples/dino.py
"""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from pydantic import Field

from agentic import (
    Agentic,
    Choice,
    Options,
    Runtime,
    arr,
    choice,
    describe,
    draft,
    each,
    identity,
    judge,
    split,
    together,
)
from agentic.integrations.progress import Progress
from agentic.providers import Local


@dataclass
class Creature:
    """A prehistoric animal."""

    name: str
    about: str
    """One sentence on what sort of animal it was and how it lived."""


class Kind(Options):
    """The group that an animal belongs to."""

    DINOSAUR = "The animal is a dinosaur."
    PTEROSAUR = "The animal is a flying reptile."
    SEA_REPTILE = "The animal is a reptile that lived in the sea."
    MAMMAL = "The animal is a mammal."
    BIRD = "The animal is a bird."
    FISH = "The animal is a fish or a shark."
    INVERTEBRATE = "The animal has no backbone."


Row: TypeAlias = Annotated[str, Field(pattern="^[^A-Za-z0-9]{1,24}$")]


@dataclass
class DinoPic:
    """A small picture in ASCII characters."""

    rows: Annotated[list[Row], Field(min_length=3, max_length=5)]


Stat: TypeAlias = Annotated[int, Field(ge=1, le=10)]


@dataclass
class TrumpCard:
    """A playing card that rates an animal from 1 to 10."""

    size: Stat
    speed: Stat
    fierceness: Stat


@dataclass
class Entry:
    """One dinosaur's place in the exhibition."""

    creature: Creature
    picture: DinoPic
    card: TrumpCard


@dataclass
class Exhibit:
    """Everything that the class has gathered."""

    dinosaurs: list[Entry]
    not_dinosaurs: list[str]


@dataclass
class Poster:
    """A poster for a classroom wall."""

    title: str
    introduction: str
    """Two sentences about the dinosaurs on show."""
    not_dinosaurs_corner: str
    """One sentence about the animals that were something else."""


Classified: TypeAlias = tuple[Creature, Choice[Kind]]


def sort_out(animals: list[Classified]) -> tuple[list[Classified], list[Classified]]:
    sure: list[Classified] = []
    others: list[Classified] = []
    for creature, kind in animals:
        (sure if kind.probabilities[Kind.DINOSAUR] >= 0.8 else others).append((creature, kind))
    return sure, others


def label_others(animals: list[Classified]) -> list[str]:
    return [f"{creature.name}, probably a {kind.chosen.name.lower()}" for creature, kind in animals]


classify = identity(Creature).alongside(judge(choice(Kind, "Which group does it belong to?")))

exhibit = (
    together(
        identity(Creature),
        draft(DinoPic, "Sketch this dinosaur in ASCII characters"),
        draft(TrumpCard, "Rate this dinosaur for a card game"),
    )
    .named("exhibit")
    .into(Entry)
)

dino_project: Agentic[None, Poster] = (
    draft(
        Annotated[list[Creature], Field(min_length=5, max_length=5)],
        "List five extinct animals of different kinds, such as the woolly mammoth and Stegosaurus",
    )
    >> each(classify)
    >> arr(sort_out).named("pick the sure dinosaurs (≥ 0.8)")
    >> split(
        each(identity(Classified).map(lambda pair: pair[0]) >> exhibit),
        arr(label_others).named("label the others"),
    ).into(Exhibit)
    >> draft(Poster, "Write a poster about this exhibition for ten-year-olds")
)

if __name__ == "__main__":
    hosted = Runtime.from_env()
    judges, drafts = hosted.system_one or Local(), hosted.system_two or Local()
    print(f"Judgements by {judges}\nDrafts by {drafts}\n\n{describe(dino_project)}\n")
    runtime = Runtime(system_one=judges, system_two=drafts, observers=[Progress()])
    poster = runtime.run_sync(dino_project, None)
    print(poster.title, poster.introduction, poster.not_dinosaurs_corner, sep="\n\n")
