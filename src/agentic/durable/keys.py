"""A key by which a service can tell that it has seen an act's request before."""

from collections import defaultdict
from hashlib import blake2b
from secrets import token_hex
from threading import Lock
from weakref import WeakKeyDictionary

from agentic.errors import ConfigError
from agentic.runtime.address import Address, Indices
from agentic.runtime.current_act import current_act
from agentic.stored.fingerprints import fingerprint
from agentic.stored.same_data import is_same_data, mark_of


class RetryKeys:
    """Under `.retry`, the nth equal call of a step in an attempt gets the nth key.

    Calls are equal by their input's mark, whichever turn, item or round they come in.
    """

    def __init__(self) -> None:
        self._given: defaultdict[object, list[str]] = defaultdict(list)
        """By call and retry: the keys of all its attempts, in order."""
        self._used: defaultdict[object, set[str]] = defaultdict(set)
        """By call, and by retry or attempt."""
        self._passed: defaultdict[object, int] = defaultdict(int)
        """By call and attempt: how many of the first keys it is known to have used."""
        self._marks: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        """By step, and by the fields that its input had, which a deploy may add to."""

    def take(self, step: str, mark: str, indices: Indices, fresh: str, value: object) -> str:
        """The key for a call on `value`: one from an earlier attempt, or else `fresh`."""
        if not (attempts := _attempts(indices)):
            return fresh
        fields = mark.partition("{")[2]
        others = (marks for had, marks in self._marks[step].items() if had != fields)
        if any(index for _, attempt in attempts for _, index in attempt[-1:]):
            mark = next((m for marks in others for m in marks if is_same_data(m, value)), mark)
        earlier = (self._unused((step, mark), *attempt) for attempt in reversed(attempts))
        key = next(filter(None, earlier), fresh)
        self._add((step, mark), attempts, key)
        return key

    def note(self, step: str, mark: str, indices: Indices, key: str) -> None:
        """Take account of a call that has its key already."""
        if attempts := _attempts(indices):
            self._marks[step].setdefault(mark.partition("{")[2], set()).add(mark)
            self._add((step, mark), attempts, key)

    def _unused(self, call: object, retry: Indices, attempt: Indices) -> str | None:
        keys, used = self._given[call, retry], self._used[call, attempt, True]
        while (passed := self._passed[call, attempt]) < len(keys):
            if keys[passed] not in used:
                return keys[passed]
            self._passed[call, attempt] += 1
        return None

    def _add(self, call: object, attempts: list[tuple[Indices, Indices]], key: str) -> None:
        for retry, attempt in attempts:
            self._used[call, attempt, True].add(key)
            if key not in self._used[call, retry, False]:
                self._used[call, retry, False].add(key)
                self._given[call, retry].append(key)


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
