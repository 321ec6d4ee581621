"""Flows and models for the tests of evaluations."""

import random
from typing import Literal

from agentic import Example, Options, Runtime, arr, choice, identity, judge, yes_no
from agentic.evals import evaluate
from agentic.testing import answers, respond, scripted
from agentic.usage import Usage


class Bird(Options):
    OWL = "Hunts at night"
    GULL = "Lives by the sea"
    WREN = "Is tiny"


Side = Literal["heads", "tails"]
which_bird = judge(choice(Bird, "Which bird is it?"))
is_owl = judge(yes_no("Is it an owl?"))
NO_MODELS = Runtime()


def by_input(table):
    """A runtime whose judge looks its answer up."""
    return Runtime(system_one=answers(lambda question, given: table[given.data]))


def tossing(seed=0, usage=Usage(input_tokens=10, output_tokens=2)):
    """A model that drafts a random `Side`."""
    rng = random.Random(seed)
    return scripted(lambda _: respond(rng.choice(["heads", "tails"]), usage=usage))


async def scored(scores, repeat=1):
    """A report whose rows get `scores`, with each example's repeats together."""
    given = [iter(scores[at : at + repeat]) for at in range(0, len(scores), repeat)]
    flow = identity(int) >> arr(lambda number: next(given[number]))
    examples = [Example(number, None) for number in range(len(given))]
    return await evaluate(flow, examples, NO_MODELS, score=lambda got, _: got, repeat=repeat)
