"""What passes through Temporal's server: JSON, compressed when it is large."""

import json
import zlib
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from agentic.errors import DurableError

RUN, PART = "agentic.run", "agentic.each"
"""The workflow types: a whole run, and a batch of the items of one `each`."""

REFUSED = "agentic.Refused"
"""The type of an activity's failure if its worker has the wrong code or runtime for it."""

_COMPRESS_ABOVE = 16_000
_MOST_BYTES = 2_000_000  # The server's limit is 2 MiB, with metadata and any encryption.


def to_payload(data: object, role: str) -> RawValue:
    """`data` as a payload, or an error if the server would refuse it."""
    body, encoding = json.dumps(data, separators=(",", ":")).encode(), b"json/plain"
    if len(body) > _COMPRESS_ABOVE:
        body, encoding = zlib.compress(body), b"binary/plain"
    if len(body) > _MOST_BYTES:
        raise DurableError(
            f"{role} takes {len(body):,} bytes even compressed, and Temporal holds at most "
            f"{_MOST_BYTES:,}: keep large data elsewhere, and pass its key or URL between steps"
        )
    return RawValue(Payload(metadata={"encoding": encoding}, data=body))


def from_payload(sealed: RawValue) -> Any:
    """The data that `to_payload` was given. Its shape is for the two ends to agree on."""
    payload = sealed.payload
    is_text = payload.metadata["encoding"] == b"json/plain"
    return json.loads(payload.data if is_text else zlib.decompress(payload.data))


def given_in(order: dict[str, Any]) -> Any:
    """What a workflow or an activity is to work on.

    0.1.0 had other keys. Its workers would misread today's values, so they must not find them.
    """
    return next(order[key] for key in ("given", "input", "items") if key in order)
