"""Storing a value as its declared type, and only if it comes back equal."""

from agentic.contracts import Plain
from agentic.contracts.faults import message_of, path_text
from agentic.contracts.typeforms import per_type
from agentic.errors import DecodeError, DurableError
from agentic.stored.comparing import difference


@per_type
def plain(form: object) -> Plain[object]:
    """The stored form of a type that is known only at run time."""
    return Plain(form, stored=True)


def reason(error: Exception) -> str:
    """Why a value didn't load. A validator may raise anything, which no `.retry` must see."""
    return (
        str(error)
        if isinstance(error, DecodeError)
        else f"{type(error).__name__}: {message_of(error)}"
    )


def store(form: Plain[object], value: object, role: str) -> tuple[str, object]:
    """`value` as JSON, and the copy that loading it gives.

    A run goes on with the copy, so that it does the same whether or not it is ever resumed.
    """
    try:
        text = form.dump(value, reveal=True).decode()
        copy = form.load(text)
        path = difference(value, copy)
    except Exception as error:
        raise DurableError(f"{role} can't be stored as {form.name}: {reason(error)}") from error
    if path is not None:
        raise DurableError(
            f"{role} can't be stored, because `{path_text(form.name, path)}` would come back "
            "different. Declare the very type that it has, and let a validator leave a value "
            "that it has passed as it is"
        )
    return text, copy
