"""Counts that depend on what only a run can tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

from agentic.errors import FlowError


@dataclass(frozen=True)
class _Term:
    text: str
    value: Callable[[Mapping[str, int]], int] = field(compare=False)


_UNIT = _Term("", lambda _: 1)


@dataclass(frozen=True, repr=False)
class Formula:
    """A count, such as `2 + n1 * tries`. `str()` gives it as a Python expression."""

    terms: Counter[_Term] = field(hash=False)

    def at(self, **values: int) -> int:
        """The count, given a value for each variable: `calls.most.at(n1=10, tries=1)`."""
        try:
            return _value(self, values)
        except KeyError as error:
            name = error.args[0]
            raise FlowError(f"this count depends on `{name}`: pass `{name}=...` to `at`") from None

    def __repr__(self) -> str:
        ordered = sorted(self.terms.items(), key=lambda item: item[0] is not _UNIT)
        return " + ".join(_product(times, term.text) for term, times in ordered) or "0"


ZERO = Formula(Counter())
ONE = Formula(Counter([_UNIT]))


def variable(name: str) -> Formula:
    """A number that is left open."""
    return Formula(Counter([_Term(name, lambda values: values[name])]))


def total(formulas: Iterable[Formula]) -> Formula:
    """The sum, with like terms gathered."""
    terms: Counter[_Term] = Counter()
    for formula in formulas:
        terms.update(formula.terms)
    return Formula(terms)


def scaled(times: int, formula: Formula) -> Formula:
    """`formula`, a known number of times."""
    return Formula(Counter({term: times * count for term, count in formula.terms.items()}))


def repeated(name: str, formula: Formula) -> Formula:
    """`formula`, as many times as the variable `name` says."""
    if len(formula.terms) != 1:
        text = f"{name} * ({formula})"
        term = _Term(text, lambda values: values[name] * _value(formula, values))
        return Formula(Counter([term])) if formula.terms else ZERO
    [(only, times)] = formula.terms.items()
    term = _Term(_product(name, only.text), lambda values: values[name] * only.value(values))
    return Formula(Counter({term: times}))


def extreme(which: Literal["min", "max"], formulas: Iterable[Formula]) -> Formula:
    """The least or the greatest of `formulas`, with what they share taken out in front."""
    every = [formula.terms for formula in formulas]
    shared = Formula(reduce(lambda common, terms: common & terms, every))
    rests = {str(rest): rest for rest in (Formula(terms - shared.terms) for terms in every)}
    if rests.pop("0", None) and (which == "min" or not rests):
        return shared
    pick = min if which == "min" else max
    numbers = [text for text in rests if text.isdigit()]
    for text in set(numbers) - {pick(numbers, key=int, default="")}:
        del rests[text]
    if len(rests) == 1:
        return total([shared, *rests.values()])
    text = f"{which}({', '.join(rests)})"
    term = _Term(text, lambda values: pick([_value(rest, values) for rest in rests.values()]))
    return total([shared, Formula(Counter([term]))])


def _value(formula: Formula, values: Mapping[str, int]) -> int:
    result = 0
    for term, times in formula.terms.items():
        result += times * term.value(values)
    return result


def _product(times: int | str, text: str) -> str:
    return f"{times} * {text}".removeprefix("1 * ") if text else str(times)
