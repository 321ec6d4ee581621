"""Ids for tool calls. A server rejects two results under one id, even if it gave that id twice."""

from collections.abc import Collection


def unused_id(id: str, taken: Collection[str]) -> str:
    """`id`, or one made from it if it is empty or `taken`."""
    while not id or id in taken:
        id = f"{id or 'call'}_{len(taken)}"
    return id
