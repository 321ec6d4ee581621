"""What the plugin reports, and how it writes a type in a message."""

from dataclasses import dataclass
from textwrap import shorten

from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.messages import format_type_distinctly
from mypy.nodes import Context
from mypy.types import Type

from agentic.mypy_plugin.shapes import as_either

WIRING = ErrorCode("agentic-wiring", "Check that each step takes what it gets", "Agentic")
ANY = ErrorCode("agentic-any", "Check that no Any hides a joint of a flow", "Agentic")
CONTRACT = ErrorCode("agentic-contract", "Check that what a model sees has a contract", "Agentic")
ASYNC = ErrorCode("agentic-async", "Check that a pure step is not async", "Agentic")
ROUTE = ErrorCode("agentic-route", "Check that a route has one case for each type", "Agentic")
PLACEHOLDER = ErrorCode("agentic-placeholder", "Check that no Value is used as data", "Agentic")

_LONGEST_MESSAGE = 199
_LONGEST_TYPE = 60


@dataclass(frozen=True)
class Diagnostic:
    """One thing that is wrong with a flow."""

    code: ErrorCode
    message: str

    def report(self, checker: TypeChecker, where: Context) -> None:
        """Make this an error of mypy's. A message ends with its advice, which is cut first."""
        message = shorten(self.message, _LONGEST_MESSAGE, placeholder=" ...")
        checker.fail(message, where, code=self.code)


def show(checker: TypeChecker, *types: Type) -> list[str]:
    """The types as a user writes them, with a module only where two share a name."""
    names = format_type_distinctly(*types, options=checker.options, bare=True)
    return [_brief(checker, of, name) for of, name in zip(types, names, strict=True)]


def _brief(checker: TypeChecker, of: Type, name: str) -> str:
    if sides := as_either(of):
        name = f"Either[{', '.join(show(checker, *sides))}]"
    return name if len(name) <= _LONGEST_TYPE else f"{name[: _LONGEST_TYPE - 3]}..."
