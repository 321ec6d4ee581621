"""A key by which a service can tell that it has seen an act's request before."""

import json
from collections import Counter, defaultdict
from hashlib import blake2b
from secrets import token_hex
from threading import Lock
from typing import TypeAlias
from weakref import WeakKeyDictionary

from agentic.errors import ConfigError
from agentic.runtime.address import Address, Indices
from agentic.runtime.current_act import current_act
from agentic.stored.fingerprints import fingerprint
from agentic.stored.same_data import is_same_data, mark_of

_Call: TypeAlias = tuple[str, Indices, str]
"""A step, the indices up to a retry around it, and the mark of its input."""


class RetryKeys:
    """Under `.retry`, the nth equal call of a step in an attempt gets the nth key.

    Calls are equal by their input's mark, whichever turn, item or round they come in.
    """

    def __init__(self) -> None:
        self._given: defaultdict[_Call, list[str]] = defaultdict(list)
        """The keys of all the attempts of a retry, in order."""
        self._used: set[tuple[Indices, str]] = set()
        """Each attempt, with each key that it has had."""
        self._passed: Counter[tuple[_Call, Indices]] = Counter()
        """How many of the first of `_given` an attempt is known to have had."""
        self._stored: defaultdict[tuple[str, Indices], dict[str, set[str]]] = defaultdict(dict)
        """By step and retry: the marks from before a resume, by the fields that they had."""

    def take(self, step: str, mark: str, indices: Indices, fresh: str, value: object) -> str:
        """The key for a call on `value`: one from an earlier attempt, or else `fresh`."""
        if not indices:
            return fresh
        attempts = _attempts(indices)
        earlier = (
            self._unused((step, retry, equal), attempt)
            for retry, attempt in reversed(attempts)
            if attempt[-1][1]
            for equal in (*self._before_new_fields(step, retry, mark, value), mark)
        )
        key = next(filter(None, earlier), fresh)
        self._add(step, mark, attempts, key)
        return key

    def note(self, step: str, mark: str, indices: Indices, key: str) -> None:
        """Take account of a call that has its key already."""
        attempts = _attempts(indices)
        for retry, _ in attempts:
            self._stored[step, retry].setdefault(_fields_in(mark), set()).add(mark)
        self._add(step, mark, attempts, key)

    def _before_new_fields(self, step: str, retry: Indices, mark: str, value: object) -> list[str]:
        """The marks that `value` had before deploys added fields to its classes."""
        stored, now = self._stored.get((step, retry), {}), json.loads(_fields_in(mark))
        return [
            old
            for fields, marks in stored.items()
            if any(set(had) < set(now.get(cls, ())) for cls, had in json.loads(fields).items())
            for old in marks
            if is_same_data(old, value)
        ]

    def _unused(self, call: _Call, attempt: Indices) -> str | None:
        keys = self._given[call]
        while (passed := self._passed[call, attempt]) < len(keys):
            if (attempt, keys[passed]) not in self._used:
                return keys[passed]
            self._passed[call, attempt] += 1
        return None

    def _add(self, step: str, mark: str, attempts: list[tuple[Indices, Indices]], key: str) -> None:
        for retry, attempt in attempts:
            if (attempt, key) not in self._used:
                self._used.add((attempt, key))
                self._given[step, retry, mark].append(key)


def _fields_in(mark: str) -> str:
    return "{" + (mark.partition("{")[2] or "}")


def _attempts(indices: Indices) -> list[tuple[Indices, Indices]]:
    """For each retry on the way, outermost first, the indices up to it and up to its attempt."""
    path = tuple(index for index in indices if index[0] != "branch")
    return [(path[:i], path[: i + 1]) for i, (kind, _) in enumerate(path) if kind == "attempt"]


_plain_runs: WeakKeyDictionary[object, tuple[str, RetryKeys]] = WeakKeyDictionary()
_seeding = Lock()


def idempotency_key() -> str:
    """A key for the act that calls this: 32 hex digits, to hand to a payment or mail service.

    It is the same when the act runs again on an equal input, after a crash or under `.retry`,
    and differs for every other act, item, round and run.
    """
    act = current_act.get()
    if act is None:
        raise ConfigError("`idempotency_key()` belongs to an act: call it inside one")
    if not act.key:  # It is kept, since the act may change its input and then ask again.
        at, mark = act.at, mark_of(act.input)
        with _seeding:
            if act.run not in _plain_runs:
                _plain_runs[act.run] = new_seed(), RetryKeys()
            seed, keys = _plain_runs[act.run]
            fresh, step = new_key(seed, at.key), str(at.site.place)
            act.key = act.key or keys.take(step, mark, at.indices, fresh, act.input)
    return act.key


def new_key(seed: str, visit: str) -> str:
    """A key for one visit to a step, in the run of `seed`."""
    return blake2b(f"{seed}/{visit}".encode(), digest_size=16).hexdigest()


def act_key(seed: str, at: Address, request: str) -> str:
    """The idempotency key that 0.1.0 gave a visit to an act. `seed` tells its run and its step."""
    return fingerprint(seed, [index for index in at.indices if index[0] != "attempt"], request)


def new_seed() -> str:
    """What sets a run apart from every other, even one of the same id in another database."""
    return token_hex(16)


def wait_id(seed: str, at: Address) -> str:
    """The id of a wait, short enough to type."""
    return fingerprint(seed, at.key)[:16]
