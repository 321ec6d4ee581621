"""Storing a value through its type's contract, as format 1 did for all. Validators run again."""

from agentic.contracts import Plain
from agentic.contracts.faults import InvalidValue, message_of
from agentic.contracts.typeforms import per_type
from agentic.errors import DecodeError
from agentic.stored.comparing import difference


@per_type
def contract_of(form: object) -> Plain[object]:
    """The contract by which values of `form` are stored, or a `ContractError`."""
    return Plain(form, stored=True)


def reason_for(error: Exception) -> str:
    """Why a value didn't load. A validator may raise anything, which no `.retry` must see."""
    return (
        str(error)
        if isinstance(error, DecodeError)
        else f"{type(error).__name__}: {message_of(error)}"
    )


def dump_checked(contract: Plain[object], value: object) -> str:
    """`value` as JSON, or `InvalidValue` unless loading that gives all of it back."""
    try:
        text = contract.dump(value, reveal=True).decode()
        path = difference(value, contract.load(text), exact=True)
    except Exception as error:
        raise InvalidValue(reason_for(error)) from error
    if path is not None:
        raise InvalidValue("it would not come back as it is", *path)
    return text
