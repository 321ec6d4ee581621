"""A key by which a service can tell that it has seen an act's request before."""

from secrets import token_hex
from threading import Lock
from weakref import WeakKeyDictionary

from agentic.errors import ConfigError
from agentic.runtime.address import Address
from agentic.runtime.current_act import current_act
from agentic.stored.fingerprints import fingerprint

_plain_seeds: WeakKeyDictionary[object, str] = WeakKeyDictionary()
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
        with _seeding:
            seed = _plain_seeds.setdefault(act.run, new_seed())
        act.key = act_key(f"{seed}/{act.at.site.place}", act.at, fingerprint(act.input))
    return act.key


def act_key(seed: str, at: Address, request: str) -> str:
    """The idempotency key of a visit to an act. `seed` tells its run and its step."""
    return fingerprint(seed, [index for index in at.indices if index[0] != "attempt"], request)


def new_seed() -> str:
    """What sets a run apart from every other, even one of the same id in another database."""
    return token_hex(16)


def wait_id(seed: str, at: Address) -> str:
    """The id of a wait, short enough to type."""
    return fingerprint(seed, at.key)[:16]
