"""The one walk that makes a flow ready to run: it gives each node a site and its `meaning`."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from agentic.contracts.declared import Declared
from agentic.contracts.hiding import Typed
from agentic.flow import Agentic, nodes, secrets
from agentic.flow.io_types import is_only_shown
from agentic.flow.nodes import Node
from agentic.flow.scoping import Recursions, is_barrier
from agentic.flow.tool_guards import is_guard_wiring
from agentic.flow.traversal import chain, children
from agentic.flow.variables import Variable, refuse_outside
from agentic.runtime.address import Place, Site
from agentic.runtime.interpreter import Subflow, in_order, meaning
from agentic.runtime.reporting import reported
from agentic.runtime.scope import Code, Scope

# These give the result of one of their inner flows, as it is.
_HANDS_ON = nodes.Choose, nodes.Route, nodes.Retry, nodes.Timeout, nodes.OrElse


class Plan(NamedTuple):
    """A flow made ready to run."""

    code: Code
    effects: Mapping[Site, nodes.Effect]
    """Every act, draft, judgement and wait, those in tools and in untaken branches too."""
    needs: Mapping[Site, nodes.Effect]
    """The effects that need a dependency or a person, which each run checks anew."""
    eaches: Mapping[Place, Subflow]
    """The body of every `each`."""
    reached: Sequence[Site]
    """Every effect, and at the place of each recursive call, those that it may have."""


def plan_of(flow: Agentic[Any, object], *, observed: bool = False) -> Plan:
    """The plan of `flow`, whose steps report themselves if it is `observed`."""
    plan = flow.derived.get((Plan, observed))
    if not isinstance(plan, Plan):
        planner = _Planner(observed)
        root = Site(flow.node, (), (), is_answer=True)
        code = planner.sequence(root, secrets.flow_input(flow)).code
        effects = {s: s.node for s in planner.effects if isinstance(s.node, nodes.Effect)}
        needs = {site: step for site, step in effects.items() if _has_needs(step)}
        plan = flow.derived[Plan, observed] = Plan(
            code, effects, needs, planner.eaches, planner.reached
        )
    return plan


class _Planner:
    """Each `given` is the type of an input, or `None` in a flow with nothing to hide."""

    def __init__(self, observed: bool) -> None:
        self.effects: list[Site] = []
        self.reached: list[Site] = []
        self.eaches: dict[Place, Subflow] = {}
        self._observed = observed
        self._known: secrets.Known = {}
        self._recursions = Recursions()
        self._nesting = 0
        """How many workflows and recursive flows the walk is in."""
        self._callees: dict[Variable, dict[bool, Code | None]] = {}
        """The body that recursive calls run, by whether they are in a tool. It is planned last."""
        self._call_numbers: dict[Place, int] = {}

    def sequence(self, whole: Site, given: Declared | None) -> Subflow:
        """The node at `whole` as a chain, of which any other node is the only link."""
        place, names, before = whole.place, whole.names, len(self.reached)
        sites = [site_of(link, (*place, i), names) for i, link in enumerate(chain(whole.node))]
        if whole.in_tool:
            sites = [replace(site, in_tool=True) for site in sites]
        working = [i for i, site in enumerate(sites) if not isinstance(site.node, nodes.Pass)]
        if whole.is_answer and working:
            sites[working[-1]] = replace(sites[working[-1]], is_answer=True)
        steps: list[tuple[Site, Code]] = []
        for site in sites:
            gives = given and secrets.result_of(site.node, given, self._known)
            if site.is_named or not isinstance(site.node, nodes.Pass):
                steps.append((site, self._step(site, given, gives)))
            given = gives
        return Subflow(in_order(steps), self.reached[before:])

    def _step(self, site: Site, given: Declared | None, gives: Declared | None) -> Code:
        node, given = site.node, given and secrets.step_input(site.node, given)
        if site.is_tool:  # Its body has a site of its own.
            code = self.sequence(site, given).code
        else:
            if isinstance(node, nodes.Effect):
                self.effects.append(site)
                self.reached.append(site)
            code = meaning(site, self._children(site, given), given)
            if isinstance(node, nodes.ModelStep) and is_only_shown(node):
                code = _with_typed_input(code, given)
        if self._observed and (site.is_named or not _is_silent(node)):
            return reported(site, code, given, gives)
        return code

    def _children(self, site: Site, given: Declared | None) -> Sequence[Subflow]:
        node = site.node
        if isinstance(node, nodes.Seq | nodes.Noted):
            return [self.sequence(site, given)]
        if isinstance(node, nodes.Binding):
            return self._binding(site, node, given)
        inner: list[Subflow] = []
        for index, child in enumerate(children(node)):
            place = *site.place, index
            fed = given and secrets.child_input(node, index, given, self._known)
            if isinstance(node, nodes.Draft) and index >= len(node.brief.tools):
                names = *site.names, node.body_names[index]
                inner.append(self.sequence(Site(child, place, names, in_tool=True), fed))
            elif isinstance(node, nodes.Draft):
                names = *site.names, node.brief.tools[index].name
                tool = Site(child, place, names, is_named=True, is_tool=True, in_tool=True)
                gives = fed and secrets.result_of(child, fed, self._known)
                inner.append(Subflow(_with_typed_result(self._step(tool, fed, gives), gives)))
            else:
                is_answer = site.is_answer and isinstance(node, _HANDS_ON)
                body = Site(child, place, site.names, in_tool=site.in_tool, is_answer=is_answer)
                inner.append(self.sequence(body, fed))
        if isinstance(node, nodes.Each):
            if self._nesting:
                inner[0] = inner[0]._replace(outer=self._recursions.values_in(node.body))
            self.eaches.setdefault(site.place, inner[0])
        return inner

    def _binding(self, site: Site, node: nodes.Binding, given: Declared | None) -> list[Subflow]:
        if not self._nesting:
            refuse_outside(node.free)
            self._call_numbers.clear()  # So that an edit elsewhere moves no address.
        if isinstance(node, nodes.Recurse):
            return [self._call(site, node)]
        self._nesting += 1
        if isinstance(node, nodes.Recursive):
            inner = [self._recursive(site, node, given)]
        else:
            answer = self._answering_line(node) if site.is_answer else None
            inner = [
                self._body(replace(site, is_answer=line is answer), index, line.body, given)
                for index, line in enumerate(node.lines)
            ]
        self._nesting -= 1
        return inner

    def _body(self, outer: Site, index: int, child: Node, given: Declared | None) -> Subflow:
        fed = given and secrets.child_input(outer.node, index, given, self._known)
        return self.sequence(replace(outer, node=child, place=(*outer.place, index)), fed)

    def _answering_line(self, flow: nodes.Workflow) -> nodes.Line | None:
        """The line that gives the result, if every other has finished before it starts."""
        if not flow.lines or flow.lines[-1].gives is not flow.result:
            return None
        needed = {flow.result}
        for line in reversed(flow.lines):
            if is_barrier(self._recursions.effects_in(line.body)):
                break
            if line.gives not in needed:
                return None
            needed.update(line.uses)
        return flow.lines[-1]

    def _recursive(self, site: Site, flow: nodes.Recursive, given: Declared | None) -> Subflow:
        self._recursions.enter(flow)
        callees = self._callees[flow.itself] = {}
        first = self._body(site, 0, flow.body, given)
        effects, reached = len(self.effects), len(self.reached)
        # A call's steps have the places of the first run's, but none of them is the answer.
        while missing := [in_tool for in_tool, code in callees.items() if code is None]:
            called = replace(site, in_tool=missing[0], is_answer=False)
            is_alike = called.in_tool == site.in_tool and not site.is_answer
            callees[missing[0]] = (
                first if is_alike else self._body(called, 0, flow.body, given)
            ).code
        del self.effects[effects:], self.reached[reached:]
        return first

    def _call(self, site: Site, call: nodes.Recurse) -> Subflow:
        self.reached += (replace(site, node=step) for step in self._recursions.effects_in(call))
        number = self._call_numbers.setdefault(site.place, len(self._call_numbers))
        callees: dict[bool, Any] = self._callees[call.target]  # No `None` is left by a run.
        callees.setdefault(in_tool := site.in_tool, None)

        def call_code(value: object, scope: Scope) -> Awaitable[object]:
            body: Code = callees[in_tool]
            return body(value, scope.inside("recursion", number))

        return Subflow(call_code)


def site_of(node: Node, place: Place, names: tuple[str, ...]) -> Site:
    """The site of `node`. A name belongs to the step that it is on, and is no step itself."""
    if isinstance(node, nodes.Noted):
        return Site(node.body, place, (*names, node.name), is_named=True)
    return Site(node, place, names)


def _is_silent(node: Node) -> bool:
    return isinstance(node, nodes.Wrap) or is_guard_wiring(node)


def _has_needs(step: nodes.Effect) -> bool:
    return isinstance(step, nodes.WaitFor) or (isinstance(step, nodes.Act) and bool(step.using))


def _with_typed_input(code: Code, given: Declared | None) -> Code:
    """A step that only shows its input, given the type too if that hides anything."""
    if not (given and given.contents.hides):
        return code
    return lambda value, scope: code(Typed(value, given), scope)


def _with_typed_result(code: Code, gives: Declared | None) -> Code:
    """A tool, whose result is only shown, giving its type too if that hides anything."""
    if not (gives and gives.contents.hides):
        return code

    async def typed_code(value: object, scope: Scope) -> object:
        return Typed(await code(value, scope), gives)

    return typed_code
