"""Models and shortcuts that the store's tests share."""

import asyncio
import json
from itertools import count

from agentic import Runtime, Store, act
from agentic.runtime import ModelId, Provider, Turn
from agentic.testing import respond, scripted


def counting(prefix="n"):
    """A model that never says the same thing twice."""
    numbers = count()
    return scripted(lambda _: respond(f"{prefix}{next(numbers)}"))


class Configured(Provider):
    """A provider with settings and a key, as a hosted one has."""

    def __init__(self, model="m", key="sk-first", **settings):
        self.model, self.key, self.settings = model, key, settings

    def identify(self, need):
        return ModelId("hosted", self.model, json.dumps(self.settings, sort_keys=True))

    def faults(self, need):
        return [] if self.key else ["no key"]

    async def turn(self, conversation):
        return Turn(json.dumps({"value": self.model}))


def runtime(path, mode, model=None, **settings):
    return Runtime(system_two=model, store=Store(path, mode), **settings)


def calls_in(path):
    lines = map(json.loads, path.read_bytes().splitlines())
    return [line for line in lines if "reply" in line]


async def _sleep(pair):
    await asyncio.sleep(pair[1])
    return pair[0]


after_delay = act(_sleep)
"""Takes `(value, seconds)`, and gives the value that much later."""


def as_released(path):
    """Rewrite a recording as 0.1.0 would have left it: with no hashes and no cut-offs."""
    lines = (json.loads(line) for line in path.read_bytes().splitlines())
    kept = (
        {k: v for k, v in line.items() if k != "hash"} for line in lines if "cut_off" not in line
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in kept))
