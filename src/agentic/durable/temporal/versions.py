"""Today's flow, under the names that it had when a run began.

A history is replayed by the order and the types of its activities. So a run starts with an outline
of its flow, and each step that still matches goes on under the label that it had there.
"""

import json
from collections.abc import Mapping
from typing import Any

from agentic.durable.journal.layout import JournalLayout
from agentic.durable.journal.outline import FlowOutline, OutlineStep, outline_in, text_of
from agentic.durable.steps import Steps
from agentic.flow import nodes
from agentic.flow.agentic import Erased
from agentic.runtime.address import Place
from agentic.runtime.interpreter import Subflow
from agentic.runtime.plan import plan_of
from agentic.stored.fingerprints import fingerprint

_TURNS_IN_A_DRAFT = 4  # A guess. Changing it changes how the runs of 0.1.0 replay.


class Version:
    """The flow as this process has it."""

    def __init__(self, flow: Erased, steps: Steps) -> None:
        self.steps: Steps = steps
        self.outline: FlowOutline = FlowOutline(flow.node, steps)
        self.described: Mapping[Place, OutlineStep] = dict(
            zip(self.outline.places, self.outline.steps, strict=True)
        )
        self.eaches: Mapping[Place, Subflow] = plan_of(flow).eaches
        self.weights: Mapping[Place, int] = {
            place: sum(
                _TURNS_IN_A_DRAFT if isinstance(s.node, nodes.Draft) else 1 for s in body.effects
            )
            for place, body in self.eaches.items()
        }
        """About how many activities one item of each `each` takes."""
        effects = {
            self.described[place].id: (
                step.site.label,
                [self.weights[e] for e in self.around(place)],
            )
            for place, step in steps.by_place.items()
        }
        outline = text_of([step._replace(brief="") for step in self.outline.steps])
        self.text: str = json.dumps([outline, effects])
        """What a run starts with."""
        self.digest: str = fingerprint(self.text)
        self._matched: dict[str, Matched] = {}

    def around(self, place: Place) -> list[Place]:
        """The places of the `each`es around a step, outermost first."""
        return [place[:end] for end in range(len(place)) if place[:end] in self.eaches]

    def inside(self, each: Place) -> list[Place]:
        """The places of the effects in an `each`, without those that a recursive call leads to."""
        places = (site.place for site in self.eaches[each].effects)
        return [p for p in places if p in self.steps.by_place and p[: len(each)] == each]

    def matched(self, text: str) -> "Matched":
        """This flow for a run that began with `text`, which is empty if 0.1.0 began it."""
        if text not in self._matched:
            self._matched[text] = Matched(self, text)
        return self._matched[text]


class Matched:
    """A `Version`, matched step by step with the one that began a run."""

    def __init__(self, version: Version, text: str) -> None:
        self.version: Version = version
        self.is_first_release: bool = not text
        outline, effects = json.loads(text or '["[]", {}]')
        self._old: Mapping[str, tuple[str, list[int]]] = effects
        old = outline_in(outline)
        self.ids: Mapping[Place, str] = JournalLayout(version.outline, old).ids
        self._timeouts = {step.id for step in old if step.kind == "timeout"}
        self._has_all_timeouts = bool(text) and self._timeouts <= set(self.ids.values())

    def old_id(self, place: Place) -> str:
        """The id that the step had when the run began, or nothing if it is new since."""
        return self.ids[place] if self.ids[place] in self._old else ""

    def label(self, place: Place) -> str:
        """The type of the step's activities."""
        old = self._old.get(self.ids[place])
        return (old[0] if old else self.version.steps.by_place[place].site.label)[-200:]

    def added_timeout(self, place: Place) -> str:
        """A lasting name for the timeout at `place` if it is surely new since the run began."""
        if not self._has_all_timeouts or self.ids[place] in self._timeouts:
            return ""
        inside = (p for p in self.version.steps.by_place if p[: len(place)] == place)
        first = next(inside, None)
        return (self.old_id(first) or self.label(first)) if first else "pure steps"

    def anchor(self, each: Place) -> tuple[str, int] | None:
        """What finds an `each` in any version: an old step in it, and how deep the `each` lies."""
        for place in self.version.inside(each):
            if id := self.old_id(place):
                around = self.version.around(place)
                if len(around) == len(self._old[id][1]):
                    return id, around.index(each)
        return None

    def each_at(self, anchor: Any, place: Place) -> Place | None:
        """The `each` that had this `anchor`, or with none this `place`."""
        if anchor is None:
            return place if place in self.version.eaches else None
        return next((e for e in self.version.eaches if self._holds(e, *anchor)), None)

    def weight(self, each: Place) -> int:
        """That of an `each` when the run began, since it decides which items go to children."""
        anchor = self.anchor(each)
        return self._old[anchor[0]][1][anchor[1]] if anchor else self.version.weights[each]

    def _holds(self, each: Place, id: str, depth: int) -> bool:
        inside = (place for place in self.version.inside(each) if self.ids[place] == id)
        return any(self.version.around(place).index(each) == depth for place in inside)
