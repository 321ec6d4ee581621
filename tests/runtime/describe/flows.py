"""Flows that the tests of every view share."""

from dataclasses import dataclass
from typing import Literal

from agentic import (
    Key,
    Options,
    act,
    arr,
    ask,
    choice,
    choose,
    draft,
    each,
    identity,
    judge,
    or_else,
    repeat_until,
    route,
    score,
    split,
    together,
    tool,
    wait_for,
    when,
    yes_no,
)


@dataclass
class Creature:
    """A prehistoric animal."""

    name: str
    """What it is called."""


class Kind(Options):
    """The group that an animal belongs to."""

    DINOSAUR = "It walked on land"
    OTHER = "It flew or swam"


def step(name):
    """An act whose function has this name."""

    async def function(value):
        return value

    function.__name__ = name
    return act(function)


def is_done(value):
    return True


def tidy(value):
    return value


dino = (
    draft(list[Creature], "Name ten creatures")
    >> each(identity(Creature).alongside(judge(choice(Kind, "What was it?"))))
    >> arr(tidy).named("pick the dinosaurs (≥ 0.8)")
    >> split(
        each(
            arr(lambda pair: pair[0])
            >> together(identity(Creature), draft(str, "Draw it"), draft(int, "Rate it")).named(
                "exhibit"
            )
            >> arr(tidy)
        ),
        arr(tidy).named("label the others"),
    ).into(lambda dinosaurs, others: dinosaurs)
    >> draft(str, "Make a poster")
)

SHOP = Key(dict, "Shop")
lookup = tool("lookup", "Find an order", int, act(dict.get, using=SHOP))
policy = tool("policy", "Check the policy", str, judge(yes_no("Is it allowed?")))

everything = (
    draft(list[str], "Write an inbox", model="fast").keep(0.7, yes_no("Is it real?"))
    >> each(
        identity(str)
        .alongside(judge(ask(choice(Kind, "Which?"), score(Literal["low", "high"], "How bad?"))))
        .map(tidy)
        >> route(
            when(int) >> draft(str, "Refund it", tools=[lookup, policy]).timeout(30),
            when(str) >> or_else(draft(str, "Reply"), step("template"), on=TimeoutError),
            when(None),
        )
        >> repeat_until(is_done, draft(str, "Polish it")).named("polish", "until it is polite")
        >> identity(str).gate(0.9, yes_no("Is it safe?"))
        >> choose(wait_for(str, "What should it say?"), identity(str))
        >> step("send").retry(3, on=OSError, delay=0.5).catch(OSError).left(step("page"))
    ).named("handle")
    >> identity(list[str]).branch(is_done).right(step("archive"))
)
