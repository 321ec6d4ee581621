"""Knowing a step that the first release stored, where a fix has since changed its request.

A journal holds only a fingerprint of each request, so the old request is made again to check it.
It is never sent or stored.
"""

from collections.abc import Callable
from typing import Any

from pydantic import SecretStr

from agentic.contracts import Shown
from agentic.contracts.declared import Declared
from agentic.contracts.faults import MASK, SECRETS
from agentic.contracts.foreign import is_row
from agentic.contracts.hiding import Visible
from agentic.contracts.showing import SOURCE, Presenter
from agentic.contracts.typeforms import converted
from agentic.errors import ContractError

SORTED = "sorted:"
"""Starts the fingerprints of a draft whose schema that release ordered by the hash seed.

Its own can't be made again, so one without this mark is taken on the step's label alone.
"""


def as_released(given: Any) -> object:
    """A shown input, or a list of tools' results, as that release showed it."""
    if given.__class__ is list:
        return list(map(as_released, given))
    if not isinstance(given, Shown) or SOURCE not in vars(given):
        return given
    try:
        return _FirstPresenter().shown(vars(given)[SOURCE])
    except ContractError:  # It couldn't show the value, so it stored no such request.
        return given


class _FirstPresenter(Presenter):
    def hide(self, value: object, known: Declared) -> object:
        return value

    def view(self, usual: Visible) -> Visible:
        return _FirstVisible(usual.layout.cls)

    def plain(self, value: Any, convert: Callable[[Any], object]) -> object:
        return list(value) if is_row(value.__class__) else convert(value)


class _FirstVisible(Visible):
    def field(self, name: str, item: object, known: Declared, is_serialized: bool) -> object:
        spec = self.layout.specs[name]
        if not spec.secret:
            return item
        if isinstance(item, str | bytes):
            return item if str in spec.parts else MASK
        return converted(spec.hint, item, _as_secret)

    def root(self, record: Any) -> object:
        return self.layout.serialize(record) if self.layout.serialized else record.root

    def rewritten(self, record: object) -> object:
        return self.layout.serialize(record)


def _as_secret(cls: type, value: object) -> object:
    is_bare = issubclass(cls, SECRETS) and type(value) in (str, bytes)
    return SecretStr(repr(value)) if is_bare else value
