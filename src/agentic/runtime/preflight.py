"""Why a runtime can't run a flow, found before any step runs."""

from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakSet

from agentic.errors import ConfigError, Fault, PreflightError
from agentic.flow import nodes
from agentic.flow.agentic import Erased
from agentic.flow.nodes import ModelStep
from agentic.runtime.limits import Limits
from agentic.runtime.live import Live
from agentic.runtime.models import Models, need_of
from agentic.runtime.plan import plan_of
from agentic.runtime.prices import price
from agentic.runtime.provider import faults_of
from agentic.usage import Usage


def model_faults(flow: Erased, models: Models, limits: Limits) -> tuple[Fault, ...]:
    """Missing providers, keys and prices, and whatever the chosen provider would reject."""
    memo = model_faults, limits.cost is None
    passed: Any = flow.derived.get(memo)  # `derived` holds values of any type.
    if passed is None:
        passed = flow.derived[memo] = WeakSet[Models]()
    if models in passed:
        return ()
    problems: dict[ModelStep, list[str]] = {}
    faults: list[Fault] = []
    for site, step in plan_of(flow).effects.items():
        if isinstance(step, ModelStep):
            if step not in problems:
                problems[step] = _model_problems(step, models, limits)
            faults += (Fault(site.label, problem) for problem in problems[step])
    if not faults:
        passed.add(models)
    return tuple(faults)


def supply_faults(flow: Erased, live: Live, *, answers_waits: bool) -> Iterator[Fault]:
    """Missing dependencies, and waits that nobody would answer."""
    for site, step in plan_of(flow).needs.items():
        if isinstance(step, nodes.Act) and step.using not in live.dependencies:
            problem = f"{step.using} is not provided: run on `runtime.provide(key, value)`"
            yield Fault(site.label, f"{problem}, with the very key that the step uses")
        elif isinstance(step, nodes.WaitFor) and not answers_waits:
            problem = "nobody can answer a wait: pass `Runtime(on_wait=...)`"
            yield Fault(site.label, f"{problem}, or run the flow with `Durable`")


def raise_faults(faults: Sequence[Fault]) -> None:
    """Refuse to start, if there are any `faults`."""
    if faults:
        raise PreflightError(faults)


def _model_problems(step: ModelStep, models: Models, limits: Limits) -> list[str]:
    problems: list[str] = []
    try:
        problems += faults_of(models.serving(step), need_of(step))
        if limits.cost:
            problems += (
                f"the price of {unknown} is unknown, so `Limits(cost=...)` can't be enforced: "
                "limit `tokens` or `calls` instead, or upgrade genai-prices"
                for unknown in models.priced(step)
                if price(unknown, Usage()) is None
            )
    except ConfigError as error:
        problems.append(str(error))
    return problems
