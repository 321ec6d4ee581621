"""Pydantic's bounds on a union or after a validator, which raise `TypeError` where they don't fit.

As in JSON Schema, a bound holds only for the members that it can measure.
"""

from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from functools import partial
from numbers import Number

from agentic._pydantic.core_schemas import checks_a_bound, checks_a_text_rule
from agentic._pydantic.generating import Core
from agentic.contracts.compiler.validators import either
from agentic.contracts.faults import InvalidValue

_COMPARABLE = (Number, date, time)
_COMPARISONS = {"ge", "gt", "le", "lt", "multiple_of"}


def bound_where_it_fits(core: Core) -> Core:
    """`core`, which is any validator, with a bound that passes what it can't measure."""
    if not checks_a_bound(core):
        return core
    function = core["function"]["function"]
    return core | {"function": core["function"] | {"function": partial(_bounded, function)}}


def text_rule_where_it_fits(step: Core, *, in_union: bool) -> Core:
    """A step of a chain, which may apply a pattern or the like."""
    if not checks_a_text_rule(step):
        return step
    rule: Core = step["schema"]
    return either(lambda value: type(value) is str, rule, {"type": "any"}) if in_union else rule


def _bounded(check: Callable[..., object], value: object) -> object:
    try:
        return check(value)
    except TypeError:
        for name, bound in getattr(check, "keywords", {}).items():
            if isinstance(value, Decimal) and isinstance(bound, float):
                return check(value, **{name: Decimal(str(bound))})
            alike = any(isinstance(value, cls) and isinstance(bound, cls) for cls in _COMPARABLE)
            if alike and name in _COMPARISONS:  # such as two times, of which one has a zone
                raise InvalidValue(
                    f"Input should have the same form as its bound, {bound}"
                ) from None
        return value
