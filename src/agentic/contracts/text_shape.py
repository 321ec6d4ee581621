"""The contract of a reply in plain text."""

from typing import Annotated, get_args, get_origin

from pydantic_core import to_json

from agentic.contracts.shape import Shape
from agentic.contracts.showing import sendable_text
from agentic.errors import DecodeError


class TextShape(Shape[object]):
    """A `str` that a model writes as it is, with no JSON around it. Its checks still apply."""

    is_plain_text: bool = True

    def decode(self, text: str | bytes) -> object:
        words = sendable_text(text if isinstance(text, str) else text.decode())
        if not words.strip():
            raise DecodeError("the reply is empty")
        return words if self.form is str else super().decode(to_json({"value": words}))

    def write(self, value: object) -> str:
        self.encode(value)  # It refuses what is no text.
        return str(value)

    def __reduce__(self) -> tuple[object, ...]:
        return TextShape, (self.form,)


def is_text(form: object) -> bool:
    """Whether `form` is `str`, with or without checks."""
    return (get_args(form)[0] if get_origin(form) is Annotated else form) is str
