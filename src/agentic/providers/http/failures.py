"""What went wrong with one attempt, in the same terms for every provider."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from agentic import errors
from agentic.providers.http.wire import Wire, parse, record
from agentic.usage import Usage


@dataclass(eq=False)
class Failure(Exception):
    """A failed attempt. It may quote a key, so it never leaves the package as it is."""

    kind: type[errors.ProviderError]
    message: str
    transient: bool = False
    usage: Usage | None = None
    wait: float = 0
    """How long the server asked us to stay away, in seconds."""
    timed_out: bool = False
    status: int | None = None
    request_id: str | None = None


_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|billing_(error|required)|spend_limit|api usage limits"
)
_OVERFLOW = re.compile(
    r"context.(length|size|window)|max_tokens_exceeded|(prompt|input) is too long"
)
_FILTERED = re.compile(r"content_filter|invalid_prompt|policy_violation|bio_policy")
_SCHEMA = re.compile(r"schema|grammar|invalid_function_parameters")
# After HTTP 200 an error has only a code. These stand for the status that it would have had.
_STATUSES = (
    (re.compile(r"rate_limit|throttl"), 429),
    (re.compile(r"authentication|permission"), 401),
    (re.compile(r"invalid|image|policy|content_filter|mismatch|not_found|exceed"), 400),
)


def rejection(status: int, headers: Mapping[str, str], content: bytes) -> Failure:
    """The failure that a reply other than 2xx stands for."""
    if 300 <= status < 400:
        target = headers.get("location", "another address").partition("?")[0]
        return Failure(
            errors.BadRequest,
            f"the server redirects to {target}, and a key never follows a redirect: "
            "set `base_url` to the final address",
        )
    body = parse(content)
    codes, message = _read(body) if body else ("", excerpt(content))
    failure = _classify(status, codes, message)
    failure.wait = _retry_after(headers)
    if failure.kind is not errors.QuotaSpent and (advice := headers.get("x-should-retry")):
        failure.transient = advice == "true"
    return failure


def reported(body: Wire) -> Failure:
    """The failure that an error inside a successful reply or a stream stands for."""
    codes, message = _read(body)
    status = record(body.get("error")).get("code")
    if not isinstance(status, int):
        status = next((status for code, status in _STATUSES if code.search(codes)), 500)
    return _classify(status, codes, message)


def dropped(error: BaseException) -> Failure:
    """The failure that a broken connection stands for."""
    reason = str(error) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        advice = "to trust a private CA, set SSL_CERT_FILE"
        return Failure(errors.Unavailable, f"the connection failed: {reason}; {advice}")
    return Failure(errors.Unavailable, f"the connection failed: {reason}", transient=True)


def cut_short() -> Failure:
    """The failure of a stream that ends before its last event."""
    return Failure(errors.Unavailable, "the stream ended before the reply did", transient=True)


def refusal(reason: str | None, usage: Usage) -> Failure:
    """The model declined."""
    return Failure(
        errors.Refused, f"the model declined: {reason or 'no reason given'}", usage=usage
    )


def truncation(usage: Usage) -> Failure:
    """The model ran out of output tokens."""
    return Failure(
        errors.Truncated,
        f"the reply was cut off after {usage.output_tokens} tokens, reasoning included: "
        "raise `max_tokens`, lower `effort` or ask for less",
        usage=usage,
    )


def excerpt(content: bytes) -> str:
    """What a body that isn't JSON says: the title of a page, or else how it starts."""
    start = content[:8192].decode(errors="replace")
    if title := re.search(r"<title>([^<]+)", start, re.IGNORECASE):
        return f"an HTML page, titled {title[1].strip()}"
    return start.strip() or "an empty body"


def _read(body: Wire) -> tuple[str, str]:
    """The codes and the message of an error, in whichever layout its provider uses."""
    detail = body.get("error") or body.get("detail") or body
    error = record(detail)
    codes = [error.get(name) for name in ("type", "code", "error_type")]
    codes.append(record(error.get("details")).get("error_code"))
    return " ".join(str(code) for code in codes if code), str(error.get("message") or detail)


def _classify(status: int, codes: str, message: str) -> Failure:
    said = f"{codes} {message[:2000]}".lower()
    if status == 402 or _QUOTA.search(said):
        return Failure(errors.QuotaSpent, f"the account's credit or quota is spent: {message}")
    if status == 429:
        # One request that is larger than a whole minute's allowance never gets through.
        fits = "request too large" not in said
        return Failure(errors.RateLimited, f"the rate limit was reached: {message}", fits)
    if status in (401, 403):
        return Failure(errors.BadKey, f"the credentials were rejected: {message}")
    if status in (408, 409) or status >= 500:
        return Failure(errors.Unavailable, f"the server failed: {message}", transient=True)
    if status == 413 or _OVERFLOW.search(said):
        return Failure(errors.ContextOverflow, f"the request is too long, so send less: {message}")
    if _FILTERED.search(codes):
        return Failure(errors.Refused, f"a filter declined the request: {message}")
    if _SCHEMA.search(said):
        return Failure(errors.SchemaFailed, f"the schema was rejected: {message}")
    advice = ", so check `model` and `base_url`" if status == 404 else ""
    return Failure(errors.BadRequest, f"the request was rejected{advice}: {message}")


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        with suppress(ValueError):
            if math.isfinite(wait := float(headers.get(name, "")) * unit):
                return max(wait, 0)
    from email.utils import parsedate_to_datetime  # Slow to import, and seldom needed.

    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(until.timestamp() - time.time(), 0)
    return 0
