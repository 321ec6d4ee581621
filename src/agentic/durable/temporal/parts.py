"""Handing the items of a large `each` to child workflows, so that no one history overflows."""

import asyncio
import json
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ChildWorkflowError

from agentic.contracts import Json
from agentic.durable.effects import deadline
from agentic.durable.steps import Mismatch
from agentic.durable.temporal.budget import SharedBudget, has_budget
from agentic.durable.temporal.commands import outcome_of
from agentic.durable.temporal.payloads import PART, from_details, from_payload, to_payload
from agentic.durable.temporal.seam import ActivitySeam, work_limit
from agentic.errors import DurableError
from agentic.runtime.address import Address
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.interpreter import ItemsWithOuter
from agentic.runtime.limits import Limits
from agentic.runtime.metering import Metered
from agentic.runtime.pool import Jobs, Pool, Slot
from agentic.runtime.scheduler import yield_to_loop
from agentic.stored.fingerprints import fingerprint
from agentic.stored.same_data import is_same_data, mark_of
from agentic.stored.values import pack, unpack
from agentic.usage import Spend

# In steps, of which a history holds about 8,000. Changing any of these changes how stored runs
# replay, and so needs `workflow.patched`.
_STEPS_IN_PLACE = 500
_STEPS_IN_A_PART = 2000
_MOST_ITEMS = 250
_MOST_BYTES = 1_000_000


class ChildWorkflows:
    """Runs small lists in place until that would fill the history, and the rest in children."""

    def __init__(
        self,
        seam: ActivitySeam,
        metered: Metered,
        budget: SharedBudget | None,
        limits: Limits,
        common: Mapping[str, Any],
    ) -> None:
        self._seam, self._metered = seam, metered
        self._budget, self._limits, self._common = budget, limits, common
        self._room = _STEPS_IN_PLACE
        self._started = 0
        self.live: dict[str, asyncio.Event] = {}
        """For the path of each child, what is set once it only waits or has ended."""

    def offer(self, at: Address, items: Sequence[object], slot: Slot) -> Awaitable[object] | None:
        """Take the items of an `each`, unless they fit here."""
        steps = self._seam.matched.weight(at.site.place)
        if len(items) * steps <= self._room:
            self._room -= len(items) * steps
            return None
        return self._spread(at, items, slot, max(1, min(_MOST_ITEMS, _STEPS_IN_A_PART // steps)))

    def wake(self, path: str) -> None:
        """Note that a child only waits, so that the next may start."""
        if path in self.live:
            self.live[path].set()

    async def _spread(self, at: Address, items: Sequence[object], slot: Slot, size: int) -> object:
        batches, limits = list(_batches(items, size)), self._limits
        matched, moved = self._seam.matched, self._seam.keys.spread()

        async def job(index: int, own: Slot) -> list[object]:
            first, packed = batches[index]
            batch, place = items[first : first + len(packed)], at.site.place
            part: dict[str, Any] = {
                "place": place,
                "anchor": matched.anchor(place),
                "indices": at.indices,
            }
            part |= {"first": first, "given": packed, "moved": moved}
            return await self._run_child(str(at), part, batch, own)

        # Only one child at a time can spend from a budget.
        width = max(1, (limits.concurrency or _STEPS_IN_A_PART) // size)
        width = 1 if has_budget(limits) else width
        results = await Pool(Jobs(job, len(batches), width, slot, yield_to_loop)).results()
        return [result for batch in results for result in batch]

    async def _run_child(
        self, step: str, part: dict[str, Any], items: Sequence[object], slot: Slot
    ) -> list[object]:
        checkpoint()
        is_first_release = self._seam.matched.is_first_release
        part |= {
            "digest": (fingerprint if is_first_release else mark_of)(items),
            "seconds": work_limit.get(),
        }
        self._started += 1
        path = f"{self._common['path']}{self._started}-"
        spent = Spend() if self._budget else self._metered.spent
        part |= {"spent": pack(spent, "the spend"), "deadline": deadline.get()}
        part |= {"ends_at": self._seam.ends_at, "shares_budget": bool(self._budget)}
        payload = to_payload({**self._common, "path": path, "part": part}, "an item")
        await self._seam.outbox.make_room(payload)
        child = asyncio.create_task(
            workflow.execute_child_workflow(
                PART,
                payload,
                id=workflow_id(self._common["root"], path),
                result_type=RawValue,
                static_summary=f"{step}, from item {part['first']}"[-200:],
                task_timeout=workflow.info().task_timeout,
            )
        )
        woken = self.live[path] = asyncio.Event()
        child.add_done_callback(lambda _: woken.set())

        async def release_once_idle() -> None:
            await woken.wait()
            if not child.done():
                await slot.released_during(lambda: workflow.wait([child]))

        report: Any = None
        try:
            report = from_payload(await outcome_of(child, release_once_idle))
        except ChildWorkflowError as error:
            report = report_in(error.cause)
        finally:
            del self.live[path]
            spent = unpack(report["spent"]) if report else Spend()
            if self._budget:
                self._budget.child_ended(path, spent)
            else:
                self._metered.carry(spent)
        if report["digest"] != part["digest"] and not is_same_data(report["digest"], items):
            await self._seam.refuse(Mismatch(step, "its items have changed"))
        if "cancelled" in report:
            checkpoint()
            raise DurableError("a child workflow of the run was cancelled on the server")
        results: list[object] = result_in(report)
        return results


def workflow_id(root: str, path: str) -> str:
    """The id of the workflow that runs the part `path` of a run, such as `3-1-`."""
    return f"{path[:-1]}@{root}" if path else root


def parent_of(path: str) -> str | None:
    """The path of a workflow's parent, which is empty for the run's own workflow."""
    return path[: path.rfind("-", 0, -1) + 1] if path else None


def report_in(failure: BaseException | None) -> Any:
    """What a failed workflow said of itself."""
    if not (isinstance(failure, ApplicationError) and failure.details):
        raise DurableError(f"the run was ended on the server: {failure}")
    return from_details(failure.details[0])


def result_in(report: Any) -> Any:
    """A workflow's result, whose type is erased here. Its error is raised."""
    if "error" in report:
        raise unpack(report["error"])
    return unpack(report["result"])


def _batches(items: Sequence[object], size: int) -> Iterator[tuple[int, list[Json]]]:
    first, batch, length = 0, list[Json](), 0
    paired = items if isinstance(items, ItemsWithOuter) else None
    for index, item in enumerate(items):
        packed = pack((paired[index][0], ()) if paired else item, f"item {index}")
        weight = len(json.dumps(packed))
        if batch and (len(batch) == size or length + weight > _MOST_BYTES):
            yield first, batch
            first, batch, length = index, [], 0
        batch.append(pack(item, "an outer value") if paired and not batch else packed)
        length += weight
    yield first, batch
