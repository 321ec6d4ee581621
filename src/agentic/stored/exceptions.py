"""Taking an exception apart and putting it together again, without its `__init__` or pickle."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast

from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from agentic.errors import DurableError
from agentic.stored.class_names import find_class, name_of, own_name
from agentic.stored.comparing import attributes_of

_LINEAGE = "_agentic_lineage"


class ExceptionState(NamedTuple):
    """What is kept of an exception: no traceback, and no cause."""

    lineage: Sequence[str]
    """The names of its class and of that class's ancestors."""
    message: str
    args: Sequence[Any]
    fields: dict[str, Any]


class UnstoredField:
    """Stands for an exception's field that couldn't be stored. Any use of it fails, by name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *_: object) -> NoReturn:
        raise DurableError(
            f"`{self._name}` can't be stored, so a durable run doesn't have it: "
            "catch the error inside the act, and return or raise what you need of it"
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __repr__(self) -> str:
        return f"<{self._name}, not stored>"

    if not TYPE_CHECKING:  # No code is meant to use these, and checkers disagree on their types.
        __bool__ = __eq__ = __str__ = __iter__ = __getitem__ = __call__ = _refuse


def state_of(error: Exception) -> ExceptionState:
    """Take `error` apart."""
    cls = type(error)
    lineage: Sequence[str] = vars(cls).get(_LINEAGE) or [
        name_of(parent) for parent in cls.__mro__ if issubclass(parent, Exception)
    ]
    held = {k: v for k, v in attributes_of(error).items() if not k.startswith("_agentic_")}
    if isinstance(error, ValidationError):
        faults = [[f["type"], f["msg"], f["loc"]] for f in error.errors(include_input=False)]
        return ExceptionState(lineage, "", (error.title, faults), held)
    # An `OSError` keeps its file name out of `args`, and hands it out here.
    args = cast(tuple[object, ...], _builtin(cls).__reduce__(error)[1])
    return ExceptionState(lineage, str(error), args, held)


def rebuilt(state: ExceptionState, among: tuple[type[Exception], ...]) -> Exception | None:
    """An exception of the same class, message and fields, if that class is one of `among`.

    If the class isn't loaded or can't be rebuilt, a namesake derived from the nearest ancestor
    takes its place.
    """
    for position, name in enumerate(state.lineage):
        cls = cast(type[Exception] | None, find_class(name, *among))
        if cls is None:
            continue
        if cls is ValidationError:
            return _validation_error(*state.args)
        with suppress(Exception):  # A class of someone else's may raise anything here.
            if position == 0 and str(error := _instance(cls, state)) == state.message:
                return error
        with suppress(Exception):
            return _instance(_namesake(cls, state), state)
    return None


def _instance(cls: type[Exception], state: ExceptionState) -> Exception:
    builtin = _builtin(cls)
    error = builtin.__new__(cls, *state.args)
    builtin.__init__(error, *state.args)
    for name, value in state.fields.items():
        object.__setattr__(error, name, value)
    return error


def _namesake(parent: type[Exception], state: ExceptionState) -> type[Exception]:
    def message(_: object) -> str:
        return state.message

    name = own_name(state.lineage[0])
    return type(name, (parent,), {"__str__": message, _LINEAGE: state.lineage})


def _builtin(cls: type[Exception]) -> type[Exception]:
    return next(parent for parent in cls.__mro__ if parent.__module__ == "builtins")


def _validation_error(title: str, faults: Any) -> ValidationError:
    """Pydantic's error has one way to be made. The input is left out, as it may be secret."""
    details = [
        InitErrorDetails(type=PydanticCustomError(kind, message), loc=loc, input=None)
        for kind, message, loc in faults
    ]
    return ValidationError.from_exception_data(title, details, hide_input=True)
