"""Where a value came from, followed through tuples and the sides of an Either."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Wire:
    """The start of an edge: a node, and which part of its result this is."""

    source: str
    label: str = ""
    dashed: bool = False


@dataclass(frozen=True)
class Bundle:
    """A value made from these wires, in a way that can't be seen."""

    wires: tuple[Wire, ...] = ()
    sides: tuple[str, ...] = ()
    """What left and right mean, for an Either that comes straight from the node that decided."""


@dataclass(frozen=True)
class Composite:
    """A tuple's items, or an Either's two sides, each with sources of its own."""

    kind: Literal["tuple", "sides"]
    parts: tuple[Value, ...]

    @cached_property
    def wires(self) -> tuple[Wire, ...]:
        """The wires of every part."""
        return mixed(*self.parts).wires


Value: TypeAlias = Bundle | Composite


def mixed(*values: Value) -> Bundle:
    """What code makes of `values`: any part of it may come from any part of theirs."""
    return Bundle(tuple(wire for value in values for wire in value.wires))


def labelled(value: Value, label: str = "", *, dashed: bool = False) -> Value:
    """`value` with `label` added to each of its wires."""
    if isinstance(value, Composite):
        return Composite(value.kind, tuple(labelled(p, label, dashed=dashed) for p in value.parts))
    return Bundle(
        tuple(
            Wire(wire.source, ", ".join(filter(None, (wire.label, label))), wire.dashed or dashed)
            for wire in value.wires
        )
    )


def halves(value: Value) -> Sequence[Value]:
    """The two halves of a pair."""
    if isinstance(value, Composite) and value.kind == "tuple" and len(value.parts) == 2:
        return value.parts
    return labelled(value, "first"), labelled(value, "second")


def sides_of(value: Value) -> Sequence[Value]:
    """The left and the right of an Either, or nothing if code has hidden where they come from."""
    if isinstance(value, Composite):
        return value.parts if value.kind == "sides" else ()
    return [labelled(value, side) for side in value.sides]


def wrapped(value: Value, side: str) -> Composite:
    """An Either that is known to be on one side."""
    return Composite("sides", (value, Bundle()) if side == "left" else (Bundle(), value))


def either(values: Sequence[Value]) -> Value:
    """The result of branches of which one runs. It has parts if they all agree on them."""
    known = [value for value in values if value.wires]
    parted = [value for value in known if isinstance(value, Composite)]
    if len(known) == 1:
        return known[0]
    if len(parted) == len(known) and len({(v.kind, len(v.parts)) for v in parted}) == 1:
        columns = zip(*(value.parts for value in parted), strict=True)
        return Composite(parted[0].kind, tuple(map(either, columns)))
    return mixed(*known)
