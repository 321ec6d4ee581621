"""Refusing the acts that the caller of an evaluation hasn't allowed."""

from collections.abc import Collection, Iterable

from agentic._text import printable
from agentic.errors import ConfigError
from agentic.flow import nodes
from agentic.flow.agentic import Erased
from agentic.flow.labels import function_name_of
from agentic.flow.stand_in_act import StandInAct
from agentic.runtime.plan import plan_of


def _unnamed_acts(flow: Erased, allowed: Collection[str]) -> dict[str, str]:
    """The name of each act that is neither `allowed` nor a stand-in, by where it is.

    An act goes by its function's name, or by that of a flow or tool in which it is the only one.
    """
    effects = plan_of(flow).effects.items()
    acts = [(site, step) for site, step in effects if isinstance(step, nodes.Act)]
    real = [(site, step) for site, step in acts if not isinstance(step, StandInAct)]
    inside: dict[str, list[object]] = {}
    for site, step in real:
        for name in site.names:
            functions = inside.setdefault(name, [])
            if len(functions) < 2 and step.function not in functions:
                functions.append(step.function)
    refused: dict[str, str] = {}
    for site, step in real:
        names = [name for name in reversed(site.names) if len(inside[name]) == 1]
        own = function_name_of(step)
        if not any(name in allowed for name in (own, *names)):
            is_plain = own.isidentifier() and not (site.is_named and names)
            refused[site.label] = own if is_plain or not names else names[0]
    return refused


def refuse_acts(flows: Iterable[Erased], allowed: Collection[str]) -> None:
    """Raise, unless every act of `flows` is `allowed` or a stand-in."""
    if refused := {at: name for f in flows for at, name in _unnamed_acts(f, allowed).items()}:
        names = list(dict.fromkeys([*allowed, *refused.values()]))
        raise ConfigError(
            "these acts would run for real on every example, so nothing was run:\n"
            + "".join(f"- {label}\n" for label in refused)
            + printable(f"Allow those that are harmless by name, as in `acts={names!r}`, ")
            + "and replace the others with `agentic.testing.stand_in`"
        )
