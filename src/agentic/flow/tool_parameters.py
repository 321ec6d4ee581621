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
from typing_extensions import Doc, TypedDict

from agentic.contracts.compiler.compiling import compile_type
from agentic.contracts.declared import declared
from agentic.contracts.encoding import Encoder
from agentic.contracts.faults import MASK
from agentic.contracts.graph import JsonText, Node, bare, kinds
from agentic.contracts.showing import preview
from agentic.errors import ContractError, DecodeError, FlowError

_Annotated: Any = Annotated
_NotRequired: Any = NotRequired
_SkipJsonSchema: Any = SkipJsonSchema
_TypedDict: Any = TypedDict

_BIND = "bind it with `functools.partial`, or take it first and pass `using=KEY`"
_LONGEST_DEFAULT = 200
_PLAIN = str, int, float, bool


class ToolParameter:
    """A parameter that the caller has to fill, or leave to its default."""

    def __init__(self, function: str, parameter: Parameter, form: object) -> None:
        self.name: str = parameter.name
        self._place = f"the parameter `{parameter.name}` of `{function}`"
        given = parameter.default
        self._form = form = _Annotated[form, given] if isinstance(given, FieldInfo) else form
        self._notes: tuple[object, ...] = (
            get_args(form)[1:] if get_origin(form) is Annotated else ()
        )
        self._infos = [note for note in reversed(self._notes) if isinstance(note, FieldInfo)]
        self._field: FieldInfo | None = None
        """The `Field` that has the default, which Python therefore can't supply."""
        if given is Parameter.empty or isinstance(given, FieldInfo):
            self._field = next((info for info in self._infos if not info.is_required()), None)
            has_constant = self._field and not self._field.default_factory
            given = self._field.default if self._field and has_constant else Parameter.empty
        self.default: object = given
        self.is_boxed: bool = False
        """Whether `as_key` has the model write it as `{"value": ...}`."""
        self._is_optional = bool(self._field) or given is not Parameter.empty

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
        about, form = next(filter(None, said), doc), self._form
        node = self._compiled()
        if not self._is_optional:
            return _described(form, about)
        written, takes_null = self._written_default(node), "null" in kinds(node)
        if written is not None:
            # The schema itself states a plain default that null stands for.
            is_plain = isinstance(self.default, Enum) or type(self.default) in _PLAIN
            if takes_null or not (is_plain or len(written) > _LONGEST_DEFAULT):
                about = f"{about}\nThe default is {written}."
            form = form if self._field else _Annotated[form, Field(default=self.default)]
            # Not required, so that a call stored before the parameter was added stays as it was.
            return _NotRequired[_described(form, about)]
        if takes_null:  # Null can't both be a value and stand for the default.
            self.is_boxed = True
            form = _TypedDict("Given", {"value": form})
            about = f'{about}\n{{"value": null}} gives null.'
        return _NotRequired[_described(form, about)]

    def fill(self, named: dict[str, Any]) -> None:
        """Make what the model wrote in `named`, or left out, what the function is to get."""
        if self.name in named:
            named[self.name] = named[self.name]["value"] if self.is_boxed else named[self.name]
        elif self._field:
            make = self._field.get_default
            named[self.name] = make(call_default_factory=True, validated_data=named)

    def _compiled(self) -> Node:
        # Its notes may say how to write a class that has no contract by itself.
        notes = [note for note in self._notes if not isinstance(note, FieldInfo)]
        form = get_args(self._form)[0] if self._notes else self._form
        form = _Annotated[form, *notes] if notes else form
        try:
            return compile_type(form, wire=True).node
        except ContractError as error:
            raise ContractError(
                f"no model can write {self._place}. If it isn't meant to, {_BIND}. {error}"
            ) from None

    def _written_default(self, node: Node) -> str | None:
        """The default as a model would write it, unless it is a sentinel or has hidden parts."""
        if self.default is Parameter.empty:
            return None
        known = declared(self._form)
        try:
            whole = Encoder(wire=True, reveal=True).data(node, self.default, "")
            seen = Encoder(wire=True, reveal=False).data(node, self.default, "", known)
        except (DecodeError, ContractError):
            return None
        is_lossy = isinstance(bare(node), JsonText) and json.loads(str(whole)) != self.default
        return None if is_lossy or seen != whole else json.dumps(seen, ensure_ascii=False)


def _described(form: object, about: str) -> object:
    return _Annotated[form, Field(description=about.strip())] if about else form
