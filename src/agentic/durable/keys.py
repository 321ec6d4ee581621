"""A key by which a service can tell that it has seen an act's request before."""

from secrets import token_hex
from threading import Lock
from weakref import WeakKeyDictionary

from agentic.durable.structure import fingerprint
from agentic.errors import ConfigError
from agentic.runtime.address import Address, acting

_plain_seeds: WeakKeyDictionary[object, str] = WeakKeyDictionary()
_seeding = Lock()


def idempotency_key() -> str:
    """A key for the act that calls this: 32 hex digits, to hand to a payment or mail service.

    It is the same when the act runs again on an equal input, after a crash or under `.retry`,
    and differs for every other act, item, round and run.
    """
    match acting.get():
        case None:
            raise ConfigError("`idempotency_key()` belongs to an act: call it inside one")
        case str(seed), at, request:
            pass
        case run, at, value:
            with _seeding:
                seed = _plain_seeds.setdefault(run, new_seed())
            seed, request = f"{seed}/{at.site.place}", fingerprint(value)
            begin_act(seed, at, request)  # The act may change its input, and then ask again.
    visit = [index for index in at.indices if index[0] != "attempt"]
    return fingerprint(seed, visit, request)


def new_seed() -> str:
    """What sets a run apart from every other, even one of the same id in another database."""
    return token_hex(16)


def begin_act(seed: str, at: Address, request: str) -> None:
    """Say which act `idempotency_key` is asked for next. `seed` tells its run and its step."""
    acting.set((seed, at, request))


def wait_id(seed: str, at: Address) -> str:
    """The id of a wait, short enough to type."""
    return fingerprint(seed, at.key)[:16]
