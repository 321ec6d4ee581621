"""A finished run's result, which no later edit of the flow changes."""

from contextlib import suppress
from typing import cast

from agentic.durable.outcomes import Finished
from agentic.errors import ContractError, DurableError
from agentic.flow.agentic import Erased
from agentic.flow.io_types import output_type
from agentic.stored.typed_values import StoredType, store, stored_type


def dump_result(result: object, flow: Erased) -> str:
    """`result` as it is stored, or nothing if it has no faithful form."""
    try:
        text = store(_types_of(flow)[0], result, "the result")[0]
    except DurableError:
        return ""
    return "" if '{"lost":' in text else text  # An error's field, which a replay gives as it was.


def load_result(text: str, flow: Erased) -> Finished[object] | None:
    """The stored result, unless there is none or its classes have gone."""
    if text:
        # By its own classes, or else by the flow's type, which knows where they have moved to.
        for form in reversed(_types_of(flow)):
            with suppress(Exception):  # A class may raise anything as it is rebuilt.
                return Finished(form.load(text))
    return None


def _types_of(flow: Erased) -> list[StoredType]:
    if _types_of not in flow.derived:
        forms: list[StoredType] = [stored_type(object)]
        with suppress(ContractError):
            forms.insert(0, stored_type(output_type(flow.node) or object))
        flow.derived[_types_of] = forms
    return cast(list[StoredType], flow.derived[_types_of])
