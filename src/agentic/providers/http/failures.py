"""What went wrong with one attempt, in the same terms for every provider."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from agentic import errors
from agentic.providers.http.wire import Wire, count, items, parse, record
from agentic.usage import Shares, Usage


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
    shares: Shares = ()

    @property
    def took_too_long(self) -> bool:
        """Whether we or a gateway stopped waiting."""
        return self.timed_out or self.status in (408, 504, 524)


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings))


_QUOTA = _any_of(
    r"insufficient.(quota|balance|credits)|credit.balance|billing_(error|required|hard|not_active)",
    r"spend(ing)?.limit|api usage limits|key limit exceeded|exceeded_current_quota",
)
_BAD_KEY = _any_of(
    r"(invalid|incorrect|wrong).(x-)?api.?key|api.?key.(is )?(invalid|not valid|expired)",
    r"valid api key|unauthenticated|authentication fail|invalid authorization header",
)
_OVERFLOW = _any_of(
    r"context.(length|size|window|limit)|max_tokens_exceeded|model token limit",
    r"(prompt|input|conversation) (is )?too (long|large)|max(imum)? (prompt|model|input) length",
    r"(input|prompt) (token count|tokens|length)[^.]{0,60} exceed|prompt exceeds",
    r"too many (input )?tokens(?!, please wait| per)|range of input length",
    r"(prompt|input|messages?) (is longer than|exceeds?) the [^.]{0,40}token",
    r"request (body|entity) (is )?too large|total message size [0-9]+ exceeds",
    r"reduce the length of the (messages|prompt)",
    r"`inputs` (tokens \+|must have less than)|string_above_max_length.*\b(input|messages)\b",
)
_FILTER_CODES = _any_of(
    r"content_filter|invalid_prompt|policy_?violation|(bio|cyber)_policy|moderation_blocked",
    r"data_inspection_failed|prohibited_content",
)
_FILTER_WORDS = _any_of(
    r"(was|been) flagged|requires moderation|content (filtering|management) policy",
    r"content exists risk|unsafe or sensitive content|content violates",
)
# Groq checks what its model wrote, and answers 400 where others pass it on.
MISWRITTEN = re.compile(r"tool_use_failed|json_validate_failed|output_parse_failed")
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
    body = parse(content) or parse(content.strip()[1:-1])  # Google puts it in a list.
    codes, message = _read(body) if body else ("", excerpt(content))
    failure = _classify(status, codes, message)
    failure.wait = _retry_after(headers) or _retry_delay(body or {})
    if failure.kind is not errors.QuotaSpent and (advice := headers.get("x-should-retry")):
        failure.transient = advice == "true"
    return failure


def reported(body: Wire) -> Failure:
    """The failure that an error inside a successful reply or a stream stands for."""
    codes, message = _read(body)
    error = record(body.get("error")) or body
    stated = (str(error.get(name)) for name in ("code", "status_code", "status"))
    statuses = (
        *(int(code) for code in stated if re.fullmatch(r"[45][0-9][0-9]", code)),
        *(status for code, status in _STATUSES if code.search(codes.lower())),
        500,
    )
    tokens = record(body.get("usage"))
    usage = Usage(count(tokens.get("prompt_tokens")), count(tokens.get("completion_tokens")))
    if message == "Token limit reached":  # How OpenRouter ends a stream at `max_tokens`.
        failure = truncation(usage)
        failure.message += f" ({message})"
        return failure
    failure = _classify(statuses[0], codes, message)
    failure.usage, failure.wait = usage if usage.tokens else None, _retry_delay(body)
    return failure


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
    metadata = record(error.get("metadata"))
    codes = [error.get(name) for name in ("type", "code", "error_type", "status")]
    codes += record(error.get("details")).get("error_code"), metadata.get("error_type")
    codes += (record(entry).get("reason") for entry in items(error.get("details")))
    message = str(error.get("message") or detail)
    if "flagged_input" in metadata or "reasons" in metadata:
        codes.append("content_filter")
    if raw := metadata.get("raw"):  # What the service behind OpenRouter said.
        inner = parse(raw) if isinstance(raw, str) else record(raw)
        inner_codes, cause = _read(inner) if inner else ("", str(raw))
        codes.append(inner_codes)
        message = f"{message}: {cause}"
    return " ".join(str(code) for code in codes if code), message


def _classify(status: int, codes: str, message: str) -> Failure:
    codes = codes.lower()
    said = f"{codes} {message[:2000].lower()}"
    if status == 402 or _QUOTA.search(said):
        return Failure(errors.QuotaSpent, f"the account's credit or quota is spent: {message}")
    if status == 429:
        # One request that is larger than a whole minute's allowance never gets through.
        fits = "request too large" not in said
        return Failure(errors.RateLimited, f"the rate limit was reached: {message}", fits)
    if miswritten := MISWRITTEN.search(codes):
        problem = f"the model's output didn't fit the schema ({miswritten[0]}): {message}"
        return Failure(errors.SchemaFailed, problem)
    # Services give these two any status, so their words come first.
    if status != 401 and (_FILTER_CODES.search(codes) or _FILTER_WORDS.search(said)):
        return Failure(errors.Refused, f"a filter declined the request: {message}")
    if status == 413 or _OVERFLOW.search(said):
        return Failure(errors.ContextOverflow, f"the request is too long, so send less: {message}")
    if status in (408, 409, 498) or status >= 500:  # 498 is Groq's, for no capacity.
        return Failure(errors.Unavailable, f"the server failed: {message}", transient=True)
    if status in (401, 403) or _BAD_KEY.search(said):
        return Failure(errors.BadKey, f"the credentials were rejected: {message}")
    if _SCHEMA.search(said):
        return Failure(errors.SchemaFailed, f"the schema was rejected: {message}")
    is_missing = status == 404 or "model_not_found" in codes
    advice = ", so check `model` and `base_url`" if is_missing else ""
    return Failure(errors.BadRequest, f"the request was rejected{advice}: {message}")


def _retry_delay(body: Wire) -> float:
    """The wait in one of Google's errors, which have no header for it."""
    for entry in items(record(body.get("error")).get("details")):
        if delay := re.fullmatch(r"([0-9]{1,9}(\.[0-9]+)?)s", str(record(entry).get("retryDelay"))):
            return float(delay[1])
    return 0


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
