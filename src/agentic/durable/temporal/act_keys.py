"""Idempotency keys, for a run whose attempts may hand their items to different workflows."""

from collections.abc import Iterable
from itertools import count, dropwhile

from agentic.durable.keys import RetryKeys, new_key
from agentic.durable.temporal.visits import position_of
from agentic.runtime.address import Indices


class ActKeys:
    """Under `.retry`, the nth equal call of an attempt gets the nth key.

    A child workflow can't see what other attempts did, so once items have gone to children, an
    item's key follows from its position and its data.
    """

    def __init__(self, seed: str, moved: Iterable[str]) -> None:
        self._seed = seed
        self._steps, self._items = RetryKeys(), RetryKeys()
        self._moved = set(moved)
        """Keys that went to a call at another position than the one that they were made for."""
        self._made: dict[str, str] = {}
        """Each key made under a retry, with its call's position if that is an item."""
        self._by_position = False
        self._stored: dict[str, str] = {}

    def take(self, step: str, mark: str, indices: Indices, value: object) -> str:
        """The key for a call of the step with this id."""
        retried = list(dropwhile(lambda index: index[0] != "attempt", indices))
        items = [index for kind, index in retried if kind == "item"]
        position = position_of(indices)
        name = f"{step}/{position}/{mark if items else ''}"
        keys = (new_key(self._seed, f"{name}/{number}") for number in count())
        fresh = next(key for key in keys if key not in self._made and key not in self._moved)
        call = f"{step}{items}" if self._by_position and items else step
        key = (self._items if items else self._steps).take(call, mark, indices, fresh, value)
        if items and self._made.get(key, position) != position:
            self._moved.add(key)
        if retried and key == fresh:
            self._made[key] = position if items else ""
        return key

    def spread(self) -> list[str]:
        """Note that items go to a child, and give the keys that it must not make."""
        if not self._by_position:
            self._by_position, self._items = True, RetryKeys()
            self._made = {key: position for key, position in self._made.items() if not position}
        return sorted(self._moved)

    def sent_as(self, key: str) -> str:
        """The key that the history has for `key`. It differs if a deploy has added fields since."""
        return self._stored.get(key, key)

    def note(self, key: str, stored: str) -> None:
        """Take account of the key that an act was really given."""
        if stored != key:
            self._stored[key] = stored
