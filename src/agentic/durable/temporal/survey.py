"""What a run's workflows are doing, as they tell a client."""

from contextlib import suppress
from typing import Any, NamedTuple

from agentic.durable.effects import StoredWait
from agentic.durable.temporal.parked import UnstoredAct
from agentic.durable.temporal.parts import workflow_id
from agentic.durable.temporal.server import Gone, Server


class Survey(NamedTuple):
    """The state of a workflow and its children."""

    is_idle: bool
    """Whether they all only wait."""
    waits: list[StoredWait]
    unstored: dict[UnstoredAct, str]
    """Each with the id of the workflow that holds it."""


async def survey(server: Server, root: str, path: str = "", *, thoroughly: bool = False) -> Survey:
    """Ask a workflow, and its children if it only waits or `thoroughly`. It may be `Gone`."""
    is_idle, asked, parts, *trouble = await _state(server, root, path)
    waits = [wait_in(wait) for wait in asked]
    for part in parts if is_idle or thoroughly else ():
        try:
            child = await survey(server, root, part, thoroughly=thoroughly)
        except Gone:  # It has yet to start, or its parent has yet to hear that it ended.
            child = Survey(False, [], {})
        is_idle = is_idle and child.is_idle
        waits += child.waits
    own, holders = trouble if trouble and not path else ((), ())  # 0.1.0 tells of neither.
    unstored = {_act_in(act): root for act in own}
    for holder in holders:
        with suppress(Gone):
            acts = (await _state(server, root, holder))[3]
            unstored |= {_act_in(act): workflow_id(root, holder) for act in acts}
    return Survey(is_idle and bool(waits), waits, unstored)


async def _state(server: Server, root: str, path: str) -> Any:
    return await server.query(workflow_id(root, path), "state", if_open=True)


def wait_in(data: Any) -> StoredWait:
    """A wait that has been through JSON."""
    return StoredWait(data[0], tuple(data[1]), *data[2:])


def _act_in(data: Any) -> UnstoredAct:
    key, reason, step, place, identity = data
    return UnstoredAct(key, reason, step, tuple(place), identity)
