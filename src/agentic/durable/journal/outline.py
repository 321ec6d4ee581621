"""What a database keeps of a flow, so that a later version of it can be matched step by step."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from agentic.contracts import type_name
from agentic.durable.journal.drafts import dump_brief
from agentic.durable.steps import Step, Steps
from agentic.flow import nodes
from agentic.flow.nodes import Node
from agentic.flow.traversal import chain, children
from agentic.runtime.address import Place, Site
from agentic.runtime.plan import site_of
from agentic.stored.fingerprints import compact_json, fingerprint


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
    exact_route: str
    """The same, saying which of several alike in a chain each branching is."""
    identity: str
    gist: str
    """Its identity without any docstring."""
    type: str
    size: int
    """How many of the steps after it are inside it."""
    brief: str = ""
    """A draft's instruction, output schema and tools, as JSON."""


class _Branch(NamedTuple):
    kind: str
    rank: int
    """Which of the nodes of its kind on the same route it belongs to."""
    which: str


_Route: TypeAlias = tuple[_Branch, ...]


class FlowOutline:
    """The outline of a flow, and what else the engine reads off its shape."""

    def __init__(self, root: Node, steps: Steps) -> None:
        self._effects = steps.by_place
        self.steps: list[OutlineStep] = []
        self.places: list[Place] = []
        self.before_commits: set[Place] = set()
        """The steps that an act or the run's end follows, with none of the user's code between."""
        self.before_commits.update(p for p, step in self._effects.items() if step.site.is_answer)
        self.retries: set[Place] = set()
        """Those outside recursive flows, where a step's place tells which retries it is under."""
        self._alike: Counter[tuple[_Route, str]] = Counter()
        self._routes: list[_Route] = []
        self._chain(Site(root, (), ()), ())
        self.steps = list(map(self._with_route, self.steps, self._routes))

    def _chain(self, whole: Site, route: _Route) -> None:
        links = enumerate(chain(whole.node))
        sites = [site_of(link, (*whole.place, index), whole.names) for index, link in links]
        for site, following in zip(sites, [*sites[1:], None], strict=True):
            self._site(site, route)
            if following and _starts_with_act(following.node):
                self.before_commits.add(site.place)

    def _site(self, site: Site, route: _Route) -> None:
        node, first = site.node, len(self.steps)
        if site.is_tool or isinstance(node, nodes.Seq | nodes.Noted):
            self._chain(site, route)
        else:
            step = self._effects.get(site.place)
            is_listed = bool(step) or isinstance(node, nodes.Guard)
            if is_listed:
                self.steps.append(_described(site, step))
                self._routes.append(route)
                self.places.append(site.place)
            if isinstance(node, nodes.Retry) and all(b.kind != nodes.Recursive.kind for b in route):
                self.retries.add(site.place)
            self._inside(site, route)
            if is_listed:
                self.steps[first] = self.steps[first]._replace(size=len(self.steps) - first - 1)
        if site.is_named:
            effects = self._outermost_effects(first)
            only, other = next(effects, None), next(effects, None)
            if only is not None and other is None and not self.steps[only].name:
                self.steps[only] = self.steps[only]._replace(name=site.names[-1])

    def _inside(self, site: Site, route: _Route) -> None:
        node, inner = site.node, children(site.node)
        self._alike[route, node.kind] += 1
        rank = self._alike[route, node.kind]
        for index, child in enumerate(inner):
            place = *site.place, index
            if isinstance(node, nodes.Draft):
                names, is_tool = (
                    (*site.names, node.body_names[index]),
                    index < len(node.brief.tools),
                )
                tool = Site(child, place, names, is_named=is_tool, is_tool=is_tool)
                (self._site if is_tool else self._chain)(
                    tool, (*route, _Branch(node.kind, rank, names[-1]))
                )
            else:
                is_wrapper = isinstance(node, nodes.Guard) and index == 0
                taken = () if is_wrapper else (_Branch(node.kind, rank, f"{index}/{len(inner)}"),)
                self._chain(Site(child, place, site.names), route + taken)

    def _with_route(self, step: OutlineStep, route: _Route) -> OutlineStep:
        # With the totals in them, routes that an edit has shifted are equal to no old ones.
        ranks = [(part.rank, self._alike[route[:i], part.kind]) for i, part in enumerate(route)]
        branches = " ".join(f"{part.kind} {part.which}" for part in route)
        return step._replace(route=branches, exact_route=f"{branches} {ranks}")

    def _outermost_effects(self, index: int) -> Iterator[int]:
        while index < len(self.steps):
            if self.places[index] in self._effects:
                yield index
                index += self.steps[index].size
            index += 1


def id_of(place: Place) -> str:
    """The id of a step in a run that has known no other version of its flow."""
    return ".".join(map(str, place))


def drafts_around(outline: Sequence[OutlineStep]) -> list[int]:
    """For each step, the index of the draft in whose tool it is, or -1."""
    around = [-1] * len(outline)
    for index, step in enumerate(outline):
        if step.kind == "draft":
            around[index + 1 : index + 1 + step.size] = [index] * step.size
    return around


def text_of(outline: Sequence[OutlineStep]) -> str:
    """`outline` as it is stored."""
    return compact_json(outline)


def outline_in(text: str) -> list[OutlineStep]:
    """The outline that `text_of` gave `text` for."""
    return [OutlineStep(*step) for step in json.loads(text)]


def _described(site: Site, step: Step | None) -> OutlineStep:
    node, identity, gist, brief = site.node, step.identity if step else "", "", ""
    match node:
        case nodes.Draft():
            brief, gives = dump_brief(node.brief), node.brief.output.name
            gives = f"Said[{gives}]" if node.brief.is_chat else gives
            gist = fingerprint(node.brief.instruction, gives)
        case nodes.Judge():
            gives = fingerprint([(asked.kind, asked.labels) for asked in node.questions.asked])
            gist = fingerprint([asked.text for asked in node.questions.asked], gives)
        case nodes.Timeout():
            gives = f"{node.seconds:g}"
        case _:
            errors: tuple[type, ...] = getattr(node, "errors", ())
            gives = step.gives.name if step else " ".join(map(type_name, errors))
    id, names = id_of(site.place), " > ".join(site.names)
    return OutlineStep(
        id, node.kind, "", names, "", "", identity, gist or identity, gives, 0, brief
    )


def _starts_with_act(node: Node) -> bool:
    while isinstance(node, nodes.Seq | nodes.Noted | nodes.Guard):
        node = node.first if isinstance(node, nodes.Seq) else node.body
    return isinstance(node, nodes.Act)
