"""What a database keeps of a flow, so that a later version of it can be matched step by step."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentic.contracts import type_name
from agentic.durable.steps import Step, Steps
from agentic.flow import nodes
from agentic.flow.nodes import Node, chain, children
from agentic.runtime.address import Place, Site
from agentic.runtime.plan import site_of
from agentic.stored.fingerprints import fingerprint


class OutlineStep(NamedTuple):
    """An effect or a guard. An outline lists them in reading order, each before those inside it."""

    id: str
    """What the journal calls it in every version. One in a tool starts with its draft's."""
    kind: str
    name: str
    """The innermost name that covers this effect and no other."""
    names: str
    route: str
    """The branches that lead to it."""
    identity: str
    gist: str
    """Its identity without any docstring."""
    type: str
    size: int
    """How many of the steps after it are inside it."""
    brief: str = ""
    """A draft's instruction, output schema and tools, as JSON."""


class FlowOutline:
    """The outline of a flow, and what else the engine reads off its shape."""

    def __init__(self, root: Node, steps: Steps) -> None:
        self._effects = steps.by_place
        self.steps: list[OutlineStep] = []
        self.places: list[Place] = []
        self.before_acts: set[Place] = set()
        """The steps after which an act starts at once, with none of the user's code between."""
        self._chain(Site(root, (), ()), "")

    def _chain(self, whole: Site, route: str) -> None:
        links = enumerate(chain(whole.node))
        sites = [site_of(link, (*whole.place, index), whole.names) for index, link in links]
        for site, following in zip(sites, [*sites[1:], None], strict=True):
            self._site(site, route)
            if following and _starts_with_act(following.node):
                self.before_acts.add(site.place)

    def _site(self, site: Site, route: str) -> None:
        node, first = site.node, len(self.steps)
        if site.is_tool or isinstance(node, nodes.Seq | nodes.Noted):
            self._chain(site, route)
        else:
            step = self._effects.get(site.place)
            is_listed = bool(step) or isinstance(node, nodes.Guard)
            if is_listed:
                self.steps.append(_described(site, route, step))
                self.places.append(site.place)
            self._inside(site, route)
            if is_listed:
                self.steps[first] = self.steps[first]._replace(size=len(self.steps) - first - 1)
        if site.is_named:
            effects = self._outermost_effects(first)
            only, other = next(effects, None), next(effects, None)
            if only is not None and other is None and not self.steps[only].name:
                self.steps[only] = self.steps[only]._replace(name=site.names[-1])

    def _inside(self, site: Site, route: str) -> None:
        node, inner = site.node, children(site.node)
        for index, child in enumerate(inner):
            place = *site.place, index
            if isinstance(node, nodes.Draft):
                names = *site.names, node.brief.tools[index].name
                tool = Site(child, place, names, is_named=True, is_tool=True)
                self._site(tool, f"{route}/tool {names[-1]}")
            else:
                is_wrapper = isinstance(node, nodes.Guard) and index == 0
                turn = "" if is_wrapper else f"/{node.kind} {index} of {len(inner)}"
                self._chain(Site(child, place, site.names), route + turn)

    def _outermost_effects(self, index: int) -> Iterator[int]:
        while index < len(self.steps):
            if self.places[index] in self._effects:
                yield index
                index += self.steps[index].size
            index += 1


def text_of(outline: Sequence[OutlineStep]) -> str:
    """`outline` as it is stored."""
    return json.dumps(outline, separators=(",", ":"))


def outline_in(text: str) -> list[OutlineStep]:
    """The outline that `text_of` gave `text` for."""
    return [OutlineStep(*step) for step in json.loads(text)]


def _described(site: Site, route: str, step: Step | None) -> OutlineStep:
    node, identity, gist, brief = site.node, step.identity if step else "", "", ""
    match node:
        case nodes.Draft():
            tools = [(t.name, t.description, t.takes.schema) for t in node.brief.tools]
            brief = json.dumps([node.brief.instruction, node.brief.output.schema, tools])
            gives = node.brief.output.name
            gist = fingerprint(node.brief.instruction, gives)
        case nodes.Judge():
            gives = fingerprint([(asked.kind, asked.labels) for asked in node.questions.asked])
            gist = fingerprint([asked.text for asked in node.questions.asked], gives)
        case nodes.Timeout():
            gives = f"{node.seconds:g}"
        case _:
            errors: tuple[type, ...] = getattr(node, "errors", ())
            gives = step.gives.name if step else " ".join(map(type_name, errors))
    id, names = ".".join(map(str, site.place)), " > ".join(site.names)
    return OutlineStep(id, node.kind, "", names, route, identity, gist or identity, gives, 0, brief)


def _starts_with_act(node: Node) -> bool:
    while isinstance(node, nodes.Seq | nodes.Noted | nodes.Guard):
        node = node.first if isinstance(node, nodes.Seq) else node.body
    return isinstance(node, nodes.Act)
