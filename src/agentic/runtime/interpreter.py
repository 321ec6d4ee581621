"""What every flow means: one case for each constructor. Nothing here does I/O.

A flow is walked once, into closures that all of its runs share.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import CoroutineType
from typing import Any, NamedTuple, TypeAlias, assert_never, cast

from agentic.contracts.declared import Declared
from agentic.flow import Agentic, nodes, secrets
from agentic.flow.expect import expect_either, expect_items, expect_pair
from agentic.flow.nodes import Node, chain
from agentic.questions.checks import pure_result
from agentic.runtime import meanings
from agentic.runtime.address import Site
from agentic.runtime.drafting import DraftLoop
from agentic.runtime.failures import locate
from agentic.runtime.scope import Code, Scope

_COROUTINE = cast(type[object], CoroutineType)  # So that checkers narrow nothing by it.
# These give the result of one of their inner flows, as it is.
_HANDS_ON = nodes.Choose, nodes.Route, nodes.Retry, nodes.Timeout, nodes.OrElse


class Plan(NamedTuple):
    """A flow made ready to run."""

    code: Code
    effects: Sequence[Site]
    """Every act, draft, judgement and wait, those in tools and in untaken branches too."""
    needs: Sequence[Site] = ()
    """The effects that need a dependency or a person, which each run checks anew."""
    eaches: Mapping[tuple[int, ...], "Plan"] = {}
    """The body of every `each`, by its place."""


def plan_of(flow: Agentic[Any, object], *, observed: bool = False) -> Plan:
    """The plan of `flow`, whose steps report themselves if it is `observed`."""
    plan = flow.derived.get((Plan, observed))
    if not isinstance(plan, Plan):
        planner = _Planner(observed)
        code = planner.sequence(flow.node, (), (), secrets.flow_input(flow), is_answer=True)
        needs = [site for site in planner.effects if _has_needs(site.node)]
        plan = flow.derived[Plan, observed] = Plan(code, planner.effects, needs, planner.eaches)
    return plan


_Link: TypeAlias = tuple[Site, Callable[[Any], object] | None, Code]
"""A step of a sequence: its site, its function if that needs no awaiting, and its code."""


class _Planner:
    def __init__(self, observed: bool) -> None:
        self.effects: list[Site] = []
        self.eaches: dict[tuple[int, ...], Plan] = {}
        self._observed = observed
        self._in_tool = False
        self._inputs: dict[Site, Declared] = {}
        """The type of each step's input. It is empty for a flow with nothing to hide."""

    def sequence(
        self,
        node: Node,
        place: tuple[int, ...],
        names: tuple[str, ...],
        given: Declared | None,
        *,
        is_answer: bool = False,
    ) -> Code:
        sites = [site_of(link, (*place, i), names) for i, link in enumerate(chain(node))]
        if self._in_tool:
            sites = [replace(site, in_tool=True) for site in sites]
        working = [i for i, site in enumerate(sites) if not isinstance(site.node, nodes.Pass)]
        if is_answer and working:
            sites[working[-1]] = replace(sites[working[-1]], is_answer=True)
        links: list[_Link] = []
        for site in sites:
            gives = given and secrets.result_of(site.node, given)
            if not _is_idle(site):
                links.append(self._link(site, given, gives))
            given = gives
        return _in_order(links)

    def _link(self, site: Site, given: Declared | None, gives: Declared | None) -> _Link:
        if given:
            given = self._inputs[site] = secrets.step_input(site.node, given)
        is_effect = isinstance(site.node, nodes.Act | nodes.Draft | nodes.Judge | nodes.WaitFor)
        if is_effect and not site.is_tool:  # A tool's body has a site of its own.
            self.effects.append(site)
        code = self._meaning(site)
        if isinstance(site.node, nodes.Draft | nodes.Judge) and not site.is_tool:
            code = meanings.with_typed_input(code, given)
        if self._observed and (site.is_named or not isinstance(site.node, nodes.Wrap)):
            return site, None, meanings.reported(site, code, given, gives)
        return site, code.function if isinstance(code, _Pure) else None, code

    def _meaning(self, site: Site) -> Code:
        node, given = site.node, self._inputs.get(site)
        if site.is_tool:
            return self.sequence(node, site.place, site.names, given)
        match node:
            case nodes.Pass():
                return _Pure(_same)
            case nodes.Wrap():
                return _Pure(node.side)
            case nodes.Arr():
                return _Pure(node.function)
            case nodes.Act():
                return meanings.act(site, node)
            case nodes.Judge():
                return meanings.judge(site, node)
            case nodes.WaitFor():
                return meanings.wait_for(site, node, given)
            case nodes.Draft():
                return DraftLoop(site, node.brief, self._tools(site, node))
            case nodes.Seq() | nodes.Noted():
                return self.sequence(node, site.place, site.names, given, is_answer=site.is_answer)
            case nodes.Fanout():
                count = len(node.branches)
                return self._branches(site, node.branches, lambda value: (value,) * count)
            case nodes.Split():
                return self._branches(site, (node.first, node.second), expect_pair)
            case nodes.First():
                return self._branches(site, (node.body, nodes.Pass()), expect_pair)
            case nodes.Choose():
                return self._one_of(site, (node.left, node.right), expect_either)
            case nodes.Route():
                pick = node.pick
                return self._one_of(site, node.bodies, lambda value: (pick(value), value))
            case nodes.Each():
                self.eaches[site.place] = self._inner(site, node.body)
                return _each(site, self.eaches[site.place])
            case nodes.Repeat():
                body, effects, *_ = self._inner(site, node.body)
                spends = any(isinstance(s.node, nodes.Draft | nodes.Judge) for s in effects)
                return meanings.repeat(node, body, limited=spends)
            case nodes.Catch():
                return meanings.catch(site, node, self._inner(site, node.body).code)
            case nodes.Retry():
                return meanings.retry(site, node, self._inner(site, node.body).code)
            case nodes.Timeout():
                return meanings.timeout(site, node, self._inner(site, node.body).code)
            case nodes.OrElse():
                body = self._inner(site, node.body).code
                return meanings.or_else(site, node, body, self._inner(site, node.fallback, 1).code)
            case _:
                assert_never(node)

    def _inner(self, site: Site, node: Node, index: int = 0) -> Plan:
        before = len(self.effects)
        is_answer = site.is_answer and isinstance(site.node, _HANDS_ON)
        given = self._child_input(site, index)
        code = self.sequence(node, (*site.place, index), site.names, given, is_answer=is_answer)
        return Plan(code, self.effects[before:])

    def _child_input(self, site: Site, index: int) -> Declared | None:
        given = self._inputs.get(site)
        return given and secrets.child_input(site.node, index, given)

    def _tools(self, site: Site, draft: nodes.Draft) -> list[Code]:
        sites = (
            Site(
                body,
                (*site.place, index),
                (*site.names, tool.name),
                is_named=True,
                is_tool=True,
                in_tool=True,
            )
            for index, (tool, body) in enumerate(zip(draft.brief.tools, draft.bodies, strict=True))
        )
        self._in_tool = True
        codes: list[Code] = []
        for index, tool_site in enumerate(sites):
            given = self._child_input(site, index)
            gives = given and secrets.result_of(tool_site.node, given)
            codes.append(meanings.with_typed_result(self._link(tool_site, given, gives)[2], gives))
        self._in_tool = site.in_tool
        return codes

    def _branches(
        self, site: Site, branches: Sequence[Node], share: Callable[[object], Sequence[object]]
    ) -> Code:
        plans = [self._inner(site, branch, index) for index, branch in enumerate(branches)]
        with_effects = sum(bool(plan.effects) for plan in plans)

        async def branches_code(value: object, scope: Scope) -> object:
            inputs = share(value)
            results = await scope.side_by_side(
                "branch", len(plans), lambda i, here: plans[i].code(inputs[i], here), with_effects
            )
            return tuple(results)

        return branches_code

    def _one_of(
        self, site: Site, cases: Sequence[Node], pick: Callable[[object], tuple[int, object]]
    ) -> Code:
        codes = [self._inner(site, case, index).code for index, case in enumerate(cases)]

        def one_of_code(value: object, scope: Scope) -> Awaitable[object]:
            index, inner = pick(value)
            return codes[index](inner, scope)

        return one_of_code


def _each(site: Site, plan: Plan) -> Code:
    body, effects = plan.code, plan.effects

    def each_code(value: object, scope: Scope) -> Awaitable[object]:
        items, elsewhere = expect_items(value), scope.run.elsewhere
        if elsewhere and effects and (taken := elsewhere(site, items, scope)):
            return taken
        return scope.side_by_side(
            "item", len(items), lambda i, here: body(items[i], here), len(items) if effects else 0
        )

    return each_code


def _in_order(links: Sequence[_Link]) -> Code:
    async def sequence_code(value: object, scope: Scope) -> object:
        for site, pure, code in links:
            try:
                if pure is None:
                    value = await code(value, scope)
                elif type(value := pure(value)) is _COROUTINE:  # Quicker than a call at each step.
                    pure_result(value)
            except Exception as error:
                locate(error, scope.at(site), scope.run.number)
                raise
        return value

    return sequence_code


@dataclass(frozen=True)
class _Pure:
    """Code whose function a sequence can call without awaiting."""

    function: Callable[[Any], object]

    async def __call__(self, value: object, scope: Scope, /) -> object:
        return pure_result(self.function(value))


def site_of(node: Node, place: tuple[int, ...], names: tuple[str, ...]) -> Site:
    """The site of `node`. A name belongs to the step that it is on, and is no step itself."""
    if isinstance(node, nodes.Noted):
        return Site(node.body, place, (*names, node.name), is_named=True)
    return Site(node, place, names)


def _same(value: object) -> object:
    return value


def _is_idle(site: Site) -> bool:
    return isinstance(site.node, nodes.Pass) and not site.is_named


def _has_needs(node: Node) -> bool:
    return isinstance(node, nodes.WaitFor) or (isinstance(node, nodes.Act) and bool(node.using))
