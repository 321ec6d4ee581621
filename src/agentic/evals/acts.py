"""Refusing the acts that the caller of an evaluation hasn't allowed."""

from collections.abc import Collection, Iterable
from functools import partial

from agentic._text import printable
from agentic.errors import ConfigError
from agentic.flow import nodes
from agentic.flow.adapters import inner_function
from agentic.flow.agentic import Erased
from agentic.flow.labels import function_name_of
from agentic.flow.nodes import StandInAct
from agentic.runtime.address import Site
from agentic.runtime.plan import plan_of


def refuse_acts(flows: Iterable[Erased], allowed: Collection[str]) -> None:
    """Raise, unless every act of `flows` is `allowed` or a stand-in.

    An act goes by its function's name, or by that of a flow or tool around it. A name that covers
    several functions allows none, or allowing a harmless one would let another in unseen.
    """
    acts = [
        (site, step, _names_of(site, step))
        for flow in flows
        for site, step in plan_of(flow).effects.items()
        if isinstance(step, nodes.Act) and not isinstance(step, StandInAct)
    ]
    covered: dict[str, list[object]] = {}
    for _, step, names in acts:
        for name in names:
            functions = covered.setdefault(name, [])
            if len(functions) < 2 and (function := _function_of(step)) not in functions:
                functions.append(function)
    lines: list[str] = []
    suggested = dict.fromkeys(name for name in allowed if len(covered.get(name, ())) < 2)
    for site, step, names in acts:
        own = [name for name in names if len(covered[name]) == 1]
        if any(name in allowed for name in own):
            continue
        if own:
            lines.append(site.label)
            suggested[own[0]] = None
        else:
            shared = f"other acts are called `{function_name_of(step)}` too"
            lines.append(f"{site.label} ({printable(shared)}, so tell them apart with `.named`)")
    if lines:
        example = f", as in `acts={list(suggested)!r}`" if suggested else ""
        raise ConfigError(
            "these acts would run for real on every example, so nothing was run:\n"
            + "".join(f"- {line}\n" for line in dict.fromkeys(lines))
            + printable(f"Allow those that are harmless by name{example}, ")
            + "and replace the others with `agentic.testing.stand_in`"
        )


def _names_of(site: Site, step: nodes.Act) -> tuple[str, ...]:
    """The most telling first. The name of a lambda or a closure, as an MCP tool is, says little."""
    own, around = function_name_of(step), site.names[::-1]
    is_anonymous = "<" in getattr(_function_of(step), "__qualname__", "")
    return (*around, own) if site.is_named or is_anonymous else (own, *around)


def _function_of(step: nodes.Act) -> object:
    function = inner_function(step.function)
    return function.func if isinstance(function, partial) else function
