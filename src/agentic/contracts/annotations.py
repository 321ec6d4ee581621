"""A class's annotations, resolved as far as they can be."""

import builtins
import inspect
import sys
from typing import Any, ForwardRef

from typing_extensions import Format, get_annotations

from agentic._pydantic.generating import Core, generate_core
from agentic.contracts.checker_imports import imported_for_checkers, names_for_checkers
from agentic.contracts.typeforms import per_type


def hints_of(cls: type) -> dict[str, Any]:
    """The annotations of `cls` and its bases. A name that can't be resolved spoils no other."""
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        module = getattr(sys.modules.get(base.__module__), "__dict__", {})
        scope = _Scope({**vars(builtins), **vars(base), **module, base.__name__: base})
        scope.update({each.__name__: each for each in getattr(base, "__type_params__", ())})
        scope.is_local = "<locals>" in base.__qualname__
        for name, hint in get_annotations(base, format=Format.FORWARDREF).items():
            for _ in range(2):  # `from __future__ import annotations` quotes a quoted name again
                hint = hint.__forward_arg__ if isinstance(hint, ForwardRef) else hint
                hint = _evaluate(hint, module, scope) if isinstance(hint, str) else hint
            hints[name] = hint
    return hints


def _evaluate(annotation: str, module: dict[str, Any], scope: "_Scope") -> object:
    try:
        return eval(annotation, module, scope)
    except (AttributeError, SyntaxError, TypeError):
        return Any


class UnknownType(type):
    """Stands in for a name that exists only for checkers, however it is then used."""

    def __getitem__(cls, _: object) -> type:
        return cls

    def __getattr__(cls, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls


class Unresolved(UnknownType):
    """Stands in for a name that is lost, as a function's locals are. It may have hidden secrets."""


class _Scope(dict[str, object]):
    is_local = False

    def __missing__(self, name: str) -> object:
        if found := local_type(name):
            return found
        module = str(self.get("__name__"))
        if self.is_local and name not in names_for_checkers(module):
            return Unresolved(name, (), {})
        return imported_for_checkers(module, name) or UnknownType(name, (), {})


def local_type(name: str) -> object:
    """The type called `name` in a function that is still running, as no module can name it."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("agentic", "pydantic") and name in frame.f_code.co_varnames + (
            frame.f_code.co_cellvars + frame.f_code.co_freevars + frame.f_code.co_names
        ):
            found: object = frame.f_locals.get(name)
            if callable(found) or type(found).__module__.startswith(("typing", "types")):
                return found
    return None


def undefined_name(name: object) -> str:
    """Why a type that names `name` has no contract."""
    return (
        f"an annotation in it names `{name}`, which isn't defined at run time; "
        "define or import that at the top of its module, outside `if TYPE_CHECKING`"
    )


@per_type
def core_of(form: object) -> Core:
    """The core schema of `form`. Raises `NameError` for an annotation that can't be resolved."""
    return generate_core(form, local_type)
