"""How each provider's batch API creates, lists and reads batches."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from secrets import token_hex
from typing import ClassVar, NamedTuple
from urllib.parse import quote, urlencode

from agentic.errors import RateLimited, Unavailable
from agentic.providers.batches.client import BatchClient
from agentic.providers.http.failures import Failure, rejection, reported
from agentic.providers.http.wire import Wire, count, encode, items, record, text

_LABEL = "agentic_batch"


class BatchIntent(NamedTuple):
    """What is written down before a batch is submitted. It is enough to find the batch again."""

    token: str
    """Random. Each request's `custom_id` is this and its number."""
    size: int
    newest_id: str
    """The account's newest batch before this one, if it had any."""
    newest_time: float
    """When that was made. It is by the provider's clock, so ours may be wrong."""


class ItemCancelled(Exception):
    """Somebody cancelled the batch at the provider before it got to this request."""


class BatchApi(ABC):
    """One provider's batches. Its methods raise `Failure`, or one of `MISREAD`."""

    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]
    path: ClassVar[str]
    cursor: ClassVar[str]
    output_limit: ClassVar[str]
    has_labels: ClassVar[bool]
    """Whether a listing says for sure which batch is ours. If not, only its results do."""

    def __init__(self, client: BatchClient) -> None:
        self.client: BatchClient = client

    @abstractmethod
    async def prepare(self, token: str, requests: Sequence[tuple[str, bytes]]) -> bytes:
        """The body that creates a batch of these ids and requests. Nothing is billed yet."""

    @abstractmethod
    def created(self, batch: Wire) -> float:
        """When `batch` was made."""

    @abstractmethod
    def may_match(self, batch: Wire, intent: BatchIntent) -> bool:
        """Whether a listed batch may be that of `intent`."""

    @abstractmethod
    def result_files(self, batch: Wire) -> Sequence[str] | None:
        """The paths of the results, or `None` until the batch has ended."""

    @abstractmethod
    def default_result(self, batch: Wire) -> Wire:
        """The result of each request for which an ended batch has none."""

    @abstractmethod
    def reply(self, result: Wire) -> Wire:
        """The reply in one result, as it would have come outside a batch."""

    def is_over_quota(self, batch: Wire) -> bool:
        """Whether the batch was turned down for having more than the account may queue."""
        return False

    async def status(self, id: str) -> Wire:
        """The batch as it is now."""
        return await self.client.json(f"{self.path}/{quote(id, safe='')}")

    async def newest(self) -> tuple[str, float]:
        """The id and the time of the account's newest batch."""
        listed = (await self.client.json(f"{self.path}?limit=1"))["data"]
        return (text(listed[0]["id"]), self.created(listed[0])) if listed else ("", 0)

    async def find(self, intent: BatchIntent) -> list[str]:
        """The batches that may be that of `intent`, oldest first."""
        found = [text(b["id"]) async for b in self._since(intent) if self.may_match(b, intent)]
        return found[::-1]

    async def _since(self, intent: BatchIntent) -> AsyncIterator[Wire]:
        query = {"limit": "100"}
        while True:
            page = await self.client.json(f"{self.path}?{urlencode(query)}")
            for batch in page["data"]:
                if self.created(batch) < intent.newest_time:
                    return
                if batch["id"] != intent.newest_id:
                    yield batch
            if not page["has_more"]:
                return
            query[self.cursor] = text(page["data"][-1]["id"])


class MessageBatches(BatchApi):
    """Anthropic's."""

    most_requests: ClassVar[int] = 100_000
    most_bytes: ClassVar[int] = 256_000_000
    path: ClassVar[str] = "/v1/messages/batches"
    cursor: ClassVar[str] = "after_id"
    output_limit: ClassVar[str] = "max_tokens"
    has_labels: ClassVar[bool] = False

    async def prepare(self, token: str, requests: Sequence[tuple[str, bytes]]) -> bytes:
        listed = (b'{"custom_id":"%b","params":%b}' % (id.encode(), body) for id, body in requests)
        return b'{"requests":[%b]}' % b",".join(listed)

    def created(self, batch: Wire) -> float:
        return datetime.fromisoformat(batch["created_at"]).timestamp()

    def may_match(self, batch: Wire, intent: BatchIntent) -> bool:
        return sum(map(count, batch["request_counts"].values())) == intent.size

    def result_files(self, batch: Wire) -> Sequence[str] | None:
        # Not `results_url`: the key goes to no address that a reply has chosen.
        path = f"{self.path}/{quote(batch['id'], safe='')}/results"
        return [path] if batch["processing_status"] == "ended" else None

    def default_result(self, batch: Wire) -> Wire:
        return {}

    def reply(self, result: Wire) -> Wire:
        match result["result"]["type"]:
            case "succeeded":
                return record(result["result"]["message"])
            case "canceled":
                raise ItemCancelled
            case "expired":
                raise _expired()
            case _:
                raise reported(result["result"]["error"])


class ResponseBatches(BatchApi):
    """OpenAI's."""

    most_requests: ClassVar[int] = 50_000
    most_bytes: ClassVar[int] = 200_000_000
    path: ClassVar[str] = "/batches"
    cursor: ClassVar[str] = "after"
    output_limit: ClassVar[str] = "max_output_tokens"
    has_labels: ClassVar[bool] = True

    async def prepare(self, token: str, requests: Sequence[tuple[str, bytes]]) -> bytes:
        line = b'{"custom_id":"%b","method":"POST","url":"/v1/responses","body":%b}\n'
        boundary = token_hex(16)
        field = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = (
            f'{field}"purpose"\r\n\r\nbatch\r\n{field}"file"; filename="agentic-{token}.jsonl"\r\n'
            "Content-Type: application/jsonl\r\n\r\n"
        )
        lines = (line % (id.encode(), body) for id, body in requests)
        form = b"".join([head.encode(), *lines, f"\r\n--{boundary}--\r\n".encode()])
        kind = {"content-type": f"multipart/form-data; boundary={boundary}"}
        file = await self.client.json("/files", form, kind)
        return encode(
            {
                "input_file_id": text(file["id"]),
                "endpoint": "/v1/responses",
                "completion_window": "24h",
                "metadata": {_LABEL: token},
            }
        )

    def created(self, batch: Wire) -> float:
        return float(batch["created_at"])

    def may_match(self, batch: Wire, intent: BatchIntent) -> bool:
        return record(batch.get("metadata")).get(_LABEL) == intent.token

    def result_files(self, batch: Wire) -> Sequence[str] | None:
        if batch["status"] not in ("completed", "failed", "expired", "cancelled"):
            return None
        files = batch.get("output_file_id"), batch.get("error_file_id")
        return [f"/files/{quote(file, safe='')}/content" for file in files if file]

    def default_result(self, batch: Wire) -> Wire:
        if batch["status"] == "completed":
            return {}
        return {"error": next(iter(_errors(batch)), {"code": f"batch_{batch['status']}"})}

    def is_over_quota(self, batch: Wire) -> bool:
        return any(error.get("code") == "token_limit_exceeded" for error in _errors(batch))

    def reply(self, result: Wire) -> Wire:
        if response := record(result.get("response")):
            if response["status_code"] == 200:
                return record(response["body"])
            failure = rejection(response["status_code"], {}, encode(response["body"]))
            failure.status = response["status_code"]
            failure.request_id = str(response.get("request_id") or "") or None
            raise failure
        match result["error"].get("code"):
            case "batch_cancelled":
                raise ItemCancelled
            case "batch_expired":
                raise _expired()
            case "token_limit_exceeded":
                problem = f"the account may queue no more: {result['error'].get('message')}"
                raise Failure(RateLimited, problem, transient=True)
            case _:
                raise reported({"error": result["error"]})


def _errors(batch: Wire) -> list[Wire]:
    return items(record(batch.get("errors")).get("data"))


def _expired() -> Failure:
    return Failure(Unavailable, "the batch expired before it got to this request", transient=True)
