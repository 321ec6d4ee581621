"""One parameter of a tool's function, as a key of the TypedDict that the model writes.

Types are put together at run time here, hence `Any`.
"""

import json
from enum import Enum
from inspect import Parameter
from typing import Annotated, Any, NotRequired, get_args, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import Doc

from agentic.contracts import shape_of, union_members
from agentic.contracts.declared import declared
from agentic.contracts.faults import MASK
from agentic.contracts.showing import preview
from agentic.errors import ContractError, DecodeError, FlowError

_Annotated: Any = Annotated
_NotRequired: Any = NotRequired
_SkipJsonSchema: Any = SkipJsonSchema

_BIND = "bind it with `functools.partial`, or take it first and pass `using=KEY`"
_LONGEST_DEFAULT = 200


class ToolParameter:
    """A parameter that the caller has to fill, or leave to its default."""

    def __init__(self, function: str, parameter: Parameter, form: object) -> None:
        self._place = f"the parameter `{parameter.name}` of `{function}`"
        given = parameter.default
        self._form = form = _Annotated[form, given] if isinstance(given, FieldInfo) else form
        self._notes: tuple[object, ...] = (
            get_args(form)[1:] if get_origin(form) is Annotated else ()
        )
        self._infos = [note for note in reversed(self._notes) if isinstance(note, FieldInfo)]
        self.field: FieldInfo | None = None
        """The `Field` that has the default, which Python therefore can't supply."""
        if given is Parameter.empty or isinstance(given, FieldInfo):
            self.field = next((info for info in self._infos if not info.is_required()), None)
            has_constant = self.field and not self.field.default_factory
            given = self.field.default if self.field and has_constant else Parameter.empty
        self.default: object = given
        self._is_optional = bool(self.field) or given is not Parameter.empty

    def is_offered(self) -> bool:
        """Whether the model gets to see it. A secret that only the model could fill is refused."""
        if declared(self._form).holds_secret or MASK in preview(self.default):
            if not self._is_optional:
                raise FlowError(f"{self._place} holds a secret, which no model is offered: {_BIND}")
            return False
        is_unlisted = any(isinstance(note, _SkipJsonSchema) for note in self._notes)
        return not (self._is_optional and (is_unlisted or any(i.exclude for i in self._infos)))

    def as_key(self, doc: str) -> object:
        """Its type, with its default and its description. `doc` is what the docstring says."""
        said = [info.description for info in self._infos]
        said += (note.documentation for note in self._notes if isinstance(note, Doc))
        said += (note for note in self._notes if isinstance(note, str))
        about = next(filter(None, said), doc)
        form: Any = self._form
        bare = get_args(form)[0] if self._notes else form
        try:
            # Its notes may say how to write a class that has no contract by itself.
            shape = shape_of(_without_fields(bare, self._notes))
        except ContractError as error:
            raise ContractError(
                f"no model can write {self._place}. If it isn't meant to, {_BIND}. {error}"
            ) from None
        if self.default is not Parameter.empty:
            try:
                written: Any = shape.encode(self.default)
            except (DecodeError, ContractError):  # A sentinel, which is left for Python to supply.
                return _NotRequired[_described(form, about)]
            stated = self._stated(written["value"] if shape.wrapped else written)
            about = f"{about}\n{stated}".strip()
            form = form if self.field else _Annotated[form, Field(default=self.default)]
        return _described(form, about)

    def _stated(self, written: object) -> str:
        """The default in words. The schema itself states a plain one that null stands for."""
        takes_null = type(None) in union_members(self._form)
        is_plain = type(self.default) in (str, int, float, bool) or isinstance(self.default, Enum)
        if (is_plain and not takes_null) or declared(self._form).contents.hides:
            return ""
        text = json.dumps(written, ensure_ascii=False)
        return f"The default is {text}." if takes_null or len(text) <= _LONGEST_DEFAULT else ""


def _without_fields(bare: object, notes: tuple[object, ...]) -> Any:
    others = [note for note in notes if not isinstance(note, FieldInfo)]
    return _Annotated[bare, *others] if others else bare


def _described(form: object, about: str) -> object:
    return _Annotated[form, Field(description=about)] if about else form
