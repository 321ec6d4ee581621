"""What passes through Temporal's server: JSON, compressed when it is large."""

import json
import zlib
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from agentic.contracts import Json
from agentic.errors import DurableError
from agentic.stored.values import pack, pack_error_briefly

RUN, PART = "agentic.run", "agentic.each"
"""The workflow types: a whole run, and a batch of the items of one `each`."""

REFUSED = "agentic.Refused"
"""The type of an activity's failure if its worker has the wrong code or runtime for it."""

_COMPRESS_ABOVE = 16_000
_MOST_BYTES = 2_000_000  # The server's limit is 2 MiB, with metadata and any encryption.
_MOST_ERROR_BYTES = 1_900_000
_LONGEST_FIELD = 20_000


def to_payload(data: object, role: str) -> RawValue:
    """`data` as a payload, or an error if the server would refuse it."""
    body, encoding = _encoded(data)
    if len(body) > _MOST_BYTES:
        raise DurableError(
            f"{role} takes {len(body):,} bytes even compressed, and Temporal holds at most "
            f"{_MOST_BYTES:,}: keep large data elsewhere, and pass its key or URL between steps"
        )
    return RawValue(Payload(metadata={"encoding": encoding}, data=body))


def from_payload(raw: RawValue) -> Any:
    """The data that `to_payload` was given. Its shape is for the two ends to agree on."""
    payload = raw.payload
    is_text = payload.metadata["encoding"] == b"json/plain"
    return json.loads(payload.data if is_text else zlib.decompress(payload.data))


def pack_error(error: Exception) -> Json:
    """`error` as data that the server takes, if need be without large fields such as a chat."""
    packed = pack(error, "the error")
    # An activity's result holds it as text, which takes a little more.
    if len(_encoded(json.dumps(packed))[0]) <= _MOST_ERROR_BYTES:
        return packed
    return pack_error_briefly(error, _LONGEST_FIELD)


def to_details(report: object) -> str | bytes:
    """A failed workflow's report, in a form that any data converter takes."""
    body, encoding = _encoded(report)
    return body.decode() if encoding == b"json/plain" else body


def from_details(details: str | bytes) -> Any:
    """The report that `to_details` was given."""
    return json.loads(details if isinstance(details, str) else zlib.decompress(details))


def _encoded(data: object) -> tuple[bytes, bytes]:
    body = json.dumps(data, separators=(",", ":")).encode()
    if len(body) > _COMPRESS_ABOVE:
        return zlib.compress(body), b"binary/plain"
    return body, b"json/plain"


def given_in(params: dict[str, Any]) -> Any:
    """What a workflow or an activity is to work on.

    0.1.0 had other keys. Its workers would misread today's values, so they must not find them.
    """
    return next(params[key] for key in ("given", "input", "items") if key in params)
