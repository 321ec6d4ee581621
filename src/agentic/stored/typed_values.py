"""Storing a value that has a declared type, so that it still loads once that type has changed.

    text, copy = store(stored_type(Receipt), receipt, "the act's result")
    receipt = stored_type(Receipt).load(text)  # Also reads what format 1 stored.

The value is packed by its own classes. The declared type tells where a class has moved to, what
it has been renamed to, and whether the value still fits.
"""

import json
from collections.abc import Iterable
from enum import Enum
from functools import cached_property
from types import NoneType
from typing import Any
from zlib import crc32

from typing_extensions import is_typeddict

from agentic.contracts import Plain
from agentic.contracts.faults import SECRETS, InvalidValue
from agentic.contracts.fields import is_record
from agentic.contracts.typeforms import per_type, type_name
from agentic.errors import ContractError, DecodeError, DurableError
from agentic.stored.by_contract import contract_of, dump_checked, reason_for
from agentic.stored.class_names import find_class, name_of, own_name, with_subclasses
from agentic.stored.containers import COLLECTIONS, MAPPINGS, base_of
from agentic.stored.declared_types import classes_in, conformed, fits, hints_in
from agentic.stored.fingerprints import compact_json
from agentic.stored.leaves import LEAVES, is_numpy, is_pandas_scalar
from agentic.stored.values import NoStoredForm, Reader, pack

_OPENING = '{"$agentic":'
"""Starts every value of format 2. Format 1 is the bare JSON of the type's contract."""


class StoredType(Plain[object]):
    """A declared type, whose `load` reads what `store` wrote. Get one from `stored_type`."""

    def __init__(self, form: object) -> None:
        self._refusal: ContractError | None = None
        try:
            vars(self).update(vars(contract_of(form)))
        except ContractError as error:
            self.form: object = form
            self.name: str = type_name(form)
            self._refusal = error
            if not (self._classes and all(map(_needs_no_contract, self._classes.values()))):
                raise

    def accept(self, value: object) -> object:
        if self._refusal is None:
            return super().accept(value)
        if not fits(self.form, value):
            raise DecodeError(f"expected an instance of {self.name}, which has no form as JSON")
        return value

    def dump(self, value: object, *, reveal: bool = False) -> bytes:
        return contract_of(self.form).dump(value, reveal=reveal)

    def load(self, text: str | bytes) -> object:
        """The value that was stored, with no default or validator run again.

        A field that is new has its default. One whose type has changed is validated as the new
        type. What doesn't fit raises `DecodeError` or `DurableError`.
        """
        if not (isinstance(text, str) and text.startswith(_OPENING)):
            return contract_of(self.form).load(text)
        stored = json.loads(text)
        name, signatures = stored["$agentic"]
        if name == self.name and signatures == self._signatures:
            return self._reader.read(stored["value"])
        renamed = self._renamed(signatures)
        value = Reader(lambda name: renamed.get(name) or self._find(name)).read(stored["value"])
        try:
            return conformed(self.form, value)
        except InvalidValue as invalid:
            raise DecodeError(invalid.at(self.name)) from None

    def text_of(self, value: object, role: str) -> str:
        """`value` as JSON, or a `DurableError` that starts with `role`."""
        try:
            return f'{self._heading},"value":{compact_json(pack(value, role))}}}'
        except DurableError as refusal:
            if self._refusal or not isinstance(refusal.__cause__, NoStoredForm):
                raise
            try:  # An annotation may say how to store a class that doesn't say so itself.
                return dump_checked(contract_of(self.form), value)
            except InvalidValue:
                raise refusal from None

    @cached_property
    def _classes(self) -> dict[str, type]:
        return {name_of(cls): cls for cls in classes_in(self.form)}

    @cached_property
    def _signatures(self) -> dict[str, int]:
        """A checksum of the fields of each class that a deploy may change."""
        return {
            name: crc32(repr([(k, type_name(v)) for k, v in hints_in(cls).items()]).encode())
            for name, cls in self._classes.items()
            if is_record(cls) or is_typeddict(cls) or issubclass(cls, Enum)
        }

    @cached_property
    def _heading(self) -> str:
        return _OPENING + compact_json([self.name, self._signatures])

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._find)

    def _find(self, name: str) -> type | None:
        if name in self._classes:
            return self._classes[name]
        found, bases = find_class(name, object), tuple(filter(is_record, self._classes.values()))
        if found and issubclass(found, bases):
            return found
        namesakes = [cls for cls in with_subclasses(*bases) if cls.__name__ == own_name(name)]
        exact = [cls for cls in namesakes if name_of(cls) == name]
        return exact[-1] if exact else found or _only(namesakes)

    def _renamed(self, old: dict[str, int]) -> dict[str, type]:
        """The class that stands for each one that has gone, where that is no guess."""
        gone = [name for name in old if name not in self._signatures]
        come = [name for name in self._signatures if name not in old]
        now = old | self._signatures
        renamed: dict[str, type] = {}
        for trait in own_name, now.get, bool:  # Moved; renamed; or the only one left.
            for name in list(gone):
                alike = [other for other in (*gone, *come) if trait(other) == trait(name)]
                if len(alike) == 2 and alike[1] in come:
                    renamed[name] = self._classes[alike[1]]
                    gone.remove(name)
                    come.remove(alike[1])
        return renamed


def _only(classes: Iterable[type]) -> type | None:
    distinct = set(classes)
    return distinct.pop() if len(distinct) == 1 else None


def _needs_no_contract(cls: Any) -> bool:
    if cls in (object, Any, NoneType, *LEAVES, *COLLECTIONS.values(), *MAPPINGS.values()):
        return True
    if is_record(cls) or is_typeddict(cls):
        return bool(hints_in(cls))
    if issubclass(cls, (Enum, Exception, *SECRETS)) or base_of(cls):
        return True
    if is_numpy(cls) or is_pandas_scalar(cls):
        return True
    if cls.__module__ == "collections.abc":
        return any(issubclass(container, cls) for container in (list, dict, set))
    try:
        contract_of(cls)
    except ContractError:
        return False
    return True


@per_type
def stored_type(form: object) -> StoredType:
    """How values of `form` are stored.

    This is the check before a run: it raises `ContractError`, naming the field, if the type alone
    shows that its values can't be kept.
    """
    return StoredType(form)


def store(form: StoredType, value: object, role: str) -> tuple[str, object]:
    """`value` as JSON and the copy that loading it gives, or a `DurableError` that says why not.

    A run goes on with the copy, so that it does the same whether or not it is ever resumed. As in
    a plain run, the value need not be of the declared type.
    """
    try:
        text = form.text_of(value, role)
        return text, form.load(text)
    except DurableError:
        raise
    except Exception as error:  # A property or a `__hash__` may raise anything.
        raise DurableError(f"{role} can't be stored as {form.name}: {reason_for(error)}") from error


def store_input(form: StoredType, value: object) -> tuple[str, object]:
    """`store` for a run's input, which must be of its type, since nothing has been done yet."""
    role = "the run's input"
    if not fits(form.form, value):
        try:  # It may equal a value that does, as "red" equals a member of a `StrEnum`.
            contract = contract_of(form.form)
            value = contract.load(dump_checked(contract, value))
        except (ContractError, InvalidValue) as error:
            given = f"{role}, of type {type(value).__name__},"
            raise DurableError(f"{given} doesn't fit `takes={form.name}`: {error}") from error
    return store(form, value, role)
