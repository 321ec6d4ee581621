"""The kind and the message of an error, however its service lays it out."""

import json

import httpx
import pytest

from agentic import errors
from agentic.providers import Fallback, OpenAI, OpenAICompatible
from tests.runtime.providers.canned import canned, gpt, message, stream
from tests.runtime.providers.common import name_a_book, run_on
from tests.runtime.providers.watching import stream_on

FLAGGED = {"message": "Not allowed", "metadata": {"reasons": ["harm"], "flagged_input": "private"}}


def failing(status, body, kind=OpenAI):
    return canned(kind, httpx.Response(status, json=body), retries=0)[0]


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (403, FLAGGED, errors.Refused),
        (400, {"message": "Output blocked by content filtering policy"}, errors.Refused),
        (400, {"message": "No", "code": "data_inspection_failed"}, errors.Refused),
        (403, {"message": "Key limit exceeded"}, errors.QuotaSpent),
        (403, {"message": "This key can't use that model"}, errors.BadKey),
        (400, {"message": "No", "details": [{"reason": "API_KEY_INVALID"}]}, errors.BadKey),
        (400, {"message": "Missing or invalid Authorization header"}, errors.BadKey),
        (400, {"message": "Incorrect API key provided"}, errors.BadKey),
        (400, {"message": "No", "code": "json_validate_failed"}, errors.SchemaFailed),
        (400, {"message": "max_tokens is too large: 900000"}, errors.BadRequest),
        (429, {"message": "Too many tokens in the context window"}, errors.RateLimited),
        (503, {"message": "Too many tokens, please wait"}, errors.Unavailable),
        (500, {"message": "context deadline exceeded"}, errors.Unavailable),
    ],
)
async def test_an_error_is_known_by_its_words_where_its_status_misleads(status, error, kind):
    with pytest.raises(kind, match=error["message"]) as caught:
        await run_on(failing(status, {"error": error}))
    assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    "words",
    [
        "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        "This model's maximum prompt length is 8 but the request contains 9 tokens.",
        "Please reduce the length of the messages or completion.",
        "The prompt (length 9) is longer than the maximum model length of 8.",
        "input length and `max_tokens` exceed context limit: 7 + 2 > 8",
        "Your request exceeded model token limit: 8",
        "`inputs` tokens + `max_new_tokens` must be <= 8",
        "Prompt exceeds max length",
        "Your message exceeds the maximum number of tokens allowed",
        "Request body too large",
    ],
)
async def test_each_wording_of_too_long_is_an_overflow(words):
    with pytest.raises(errors.ContextOverflow):
        await run_on(failing(400, [{"error": {"code": 400, "message": words}}]))


async def test_flagged_input_is_not_passed_to_the_next_provider():
    second, sent = canned(OpenAI, gpt(message()))
    with pytest.raises(errors.Refused):
        await run_on(Fallback(failing(403, {"error": FLAGGED}, OpenAICompatible), second))
    assert sent == []


@pytest.mark.parametrize("wrap", [str, lambda words: json.dumps({"error": {"message": words}})])
async def test_a_gateways_error_has_the_cause_that_is_behind_it(wrap):
    error = {"message": "Provider returned error", "metadata": {"raw": wrap("prompt is too long")}}
    with pytest.raises(errors.ContextOverflow, match="returned error: prompt is too long"):
        await run_on(failing(400, {"error": error}))


async def test_a_wait_in_the_body_counts_as_one_in_a_header():
    error = {"message": "Slow down", "details": [{"links": []}, {"retryDelay": "300.5s"}]}
    model, sent = canned(OpenAICompatible, httpx.Response(429, json=[{"error": error}]))
    with pytest.raises(errors.RateLimited, match=r"Slow down.*a wait of 300\.5 s"):
        await run_on(model)
    assert len(sent) == 1


@pytest.mark.parametrize(
    "line",
    [
        b'error: {"code": 400, "message": "no such role"}\n\n',
        b'error: {"code": 400, "message": "no such role"}',
        b'event: error\r\ndata: {"status_code": 400, "message": "no such role"}\r\n\r\n',
        b'{"error": {"code": "400", "message": "no such role"}}\n',
    ],
)
async def test_an_error_in_a_stream_is_reported_at_once_however_it_is_framed(llm, line):
    model, sent = canned(llm, stream(b": hello\n\n", line))
    with pytest.raises(errors.BadRequest, match="rejected: no such role"):
        await stream_on(model, name_a_book)
    assert len(sent) == 1


async def test_a_stream_that_a_gateway_ends_at_the_token_limit_is_truncated_and_billed():
    error = {"code": 400, "message": "Token limit reached"}
    reply = stream({"error": error, "usage": {"prompt_tokens": 5, "completion_tokens": 7}})
    with pytest.raises(errors.Truncated, match="after 7 tokens") as caught:
        await stream_on(canned(OpenAICompatible, reply)[0], name_a_book)
    assert caught.value.usage.tokens == 12
