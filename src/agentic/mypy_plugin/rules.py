"""Which rule checks which call."""

from collections.abc import Callable
from functools import partial

from mypy.types import CallableType, Type

from agentic.mypy_plugin import functions, routes, running, steps, wiring, workflows
from agentic.mypy_plugin.calls import Rule, before_call
from agentic.mypy_plugin.operands import After, Before, after_call
from agentic.mypy_plugin.shapes import AGENTIC, CASE, JOIN, QUESTIONS, VALUE

_COMBINATORS = "agentic.flow.combinators"
_DRAFTS = "agentic.flow.drafts"
_ROUTES = "agentic.flow.routes"
_RUNTIME = "agentic.runtime.runtime"
_STEPS = "agentic.flow.steps"
_TOOLS = "agentic.flow.tools"
_WORKFLOWS = "agentic.flow.workflows"


_RULES: dict[str, Rule] = {
    f"{AGENTIC}.__rshift__": wiring.follows,
    f"{AGENTIC}.alongside": wiring.follows,
    f"{AGENTIC}.first": wiring.takes_a_half,
    f"{AGENTIC}.second": wiring.takes_a_half,
    f"{AGENTIC}.left": wiring.takes_a_side,
    f"{AGENTIC}.right": wiring.takes_a_side,
    f"{AGENTIC}.gate": wiring.judges_it,
    f"{AGENTIC}.keep": wiring.judges_its_items,
    f"{AGENTIC}.map": functions.takes_the_value,
    f"{AGENTIC}.branch": functions.takes_the_value,
    f"{AGENTIC}.into": functions.takes_the_items,
    f"{QUESTIONS}.map": functions.takes_the_value,
    f"{QUESTIONS}.into": functions.takes_the_items,
    f"{VALUE}.map": functions.takes_the_value,
    f"{VALUE}.into": functions.takes_the_items,
    f"{_COMBINATORS}.together": wiring.share_an_input,
    f"{_COMBINATORS}.or_else": wiring.share_an_input,
    f"{_COMBINATORS}.repeat_until": wiring.feeds_itself,
    f"{_COMBINATORS}.loop": wiring.feeds_its_left_side_back,
    f"{_COMBINATORS}.each": wiring.has_no_joint,
    f"{_COMBINATORS}.split": wiring.has_no_joint,
    f"{_COMBINATORS}.choose": wiring.has_no_joint,
    f"{CASE}.__rshift__": wiring.follows,
    f"{_ROUTES}.route": routes.has_one_case_each,
    f"{_ROUTES}.when": steps.names_a_type,
    f"{_STEPS}.identity": steps.names_a_type,
    f"{_DRAFTS}.draft": steps.names_a_contract,
    f"{_DRAFTS}.converse": steps.names_a_contract,
    f"{_STEPS}.wait_for": steps.names_a_contract,
    f"{_TOOLS}.tool": steps.offers_a_tool,
    f"{_RUNTIME}.run": running.takes_the_input,
    f"{_RUNTIME}.Runtime.run": running.takes_the_input,
    f"{_RUNTIME}.Runtime.run_sync": running.takes_the_input,
    f"{_RUNTIME}.Runtime.stream": running.takes_the_input,
    f"{_RUNTIME}.Runtime.provide": running.fits_the_key,
}
"""What is checked before mypy checks a call."""


_SIGNATURES: dict[str, Callable[[Before], CallableType]] = {
    f"{VALUE}.__rshift__": workflows.before_line,
    JOIN: workflows.before_join,
}
"""The calls whose signature is corrected as well."""


_RESULTS: dict[str, Callable[[str, After], Type]] = {
    f"{_STEPS}.arr": functions.refuse_async,
    f"{AGENTIC}.map": functions.refuse_async,
    f"{AGENTIC}.into": functions.refuse_async,
    f"{QUESTIONS}.map": functions.refuse_async,
    f"{QUESTIONS}.into": functions.refuse_async,
    f"{VALUE}.map": functions.refuse_async,
    f"{VALUE}.into": functions.refuse_async,
    f"{_WORKFLOWS}.workflow": workflows.wires_values,
    f"{_WORKFLOWS}.recursive": workflows.returns_itself,
    f"{_STEPS}.identity": steps.keep_exact,
    f"{_ROUTES}.when": steps.keep_exact,
}
"""What is checked, or corrected, in the type that mypy finds for a call."""


def signature_hook(fullname: str) -> Callable[[Before], CallableType] | None:
    """What to do before mypy checks a call of `fullname`."""
    if fullname in _SIGNATURES:
        return _SIGNATURES[fullname]
    rule = _RULES.get(fullname)
    return rule and partial(before_call, _as_written(fullname), rule)


def result_hook(fullname: str) -> Callable[[After], Type] | None:
    """What to do with the type that mypy has found for a call of `fullname`."""
    if fullname in _RESULTS:
        return partial(_RESULTS[fullname], _as_written(fullname))
    return after_call if fullname in _RULES or fullname in _SIGNATURES else None


def _as_written(fullname: str) -> str:
    owner, _, name = fullname.rpartition(".")
    if name == "__rshift__":
        return ">>"
    return f".{name}" if owner in (AGENTIC, QUESTIONS, VALUE) else name
