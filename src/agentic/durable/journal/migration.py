"""The dry run of a run in format 1, which rewrites its journal as it goes.

That format holds only hashes of steps and their inputs, so the flow must still be the one that
wrote them. The new journal takes the old one's place in a single commit.
"""

from typing import Any, cast

from agentic.durable.effects import Effect, visit
from agentic.durable.journal.dry_run import DryRun
from agentic.durable.journal.intents import Intent, stopped
from agentic.durable.journal.layout import JournalLayout
from agentic.durable.journal.replay import item_digest
from agentic.durable.journal.rows import History, WaitRow
from agentic.durable.steps import Entry, Mismatch, Steps
from agentic.flow.agentic import Erased
from agentic.flow.nodes import Act, ModelStep
from agentic.runtime.address import Address, Indices
from agentic.runtime.messages import Turn, Verdict
from agentic.runtime.pool import Slot
from agentic.runtime.runtime import Runtime
from agentic.runtime.seam import Wait
from agentic.stored.same_data import mark_of

_UNSTORED = "the act's result can't be stored"
"""How that format's runs failed when an act had returned. It stored the act as having raised."""
_UNEDITED = "This run is from 0.1.0: it takes edits once it has been resumed on the unedited flow"


class Migration(DryRun):
    """`layout` must give each step its place as its id."""

    def __init__(self, runtime: Runtime, steps: Steps, layout: JournalLayout, old: History) -> None:
        moved = (_moved(entry, layout) for entry in old.entries.values())
        entries = {(entry.kind, entry.address): entry for entry in moved}
        waits = [
            WaitRow(layout.address_of(wait.place, _indices(indices.split())), wait)
            for indices, wait in old.waits
        ]
        # A failure is kept only where the flow gets to it, since that step may have been mended.
        self._raised = {key[1]: entries.pop(key) for key in list(entries) if key[0] == "raised"}
        super().__init__(runtime, steps, layout, old._replace(entries=entries, waits=waits))
        self.changes.is_migration = True
        self.changes.entries.update(entries)

    async def play(self, flow: Erased, value: object) -> Any:
        first, began = next(iter(self.steps.by_place.values()), None), self.history.run.outline
        is_empty = not (self.history.entries or self.asked or self._raised)
        if is_empty and not (first.is_known_as(began) if first else not began):
            raise Mismatch(first.site.label if first else "the flow", "it began with another step")
        try:
            return await super().play(flow, value)
        except Mismatch as mismatch:
            mismatch.args = (f"{mismatch.args[0]}. {_UNEDITED}",)
            raise

    async def act(self, step: Act, value: object, at: Address, /) -> object:
        # Nothing says whether an act with no entry had begun, so it is taken to have.
        key = self._checked(at, value).key(self.history.run.seed)
        self.note(self.entry("intent", at, Intent(key, at.indices, 1).text, mark_of(value)))
        return await super().act(step, value, at)

    async def ask(self, step: ModelStep, request: Any, at: Address) -> Turn | Verdict:
        self._checked(at, request)
        if result := self.find("result", at):
            self.note(result._replace(request=item_digest(request, at)))
        return await super().ask(step, request, at)

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        address = self.layout.address(wait.at)
        if asked := self.asked.get(address):
            visit(self.steps, wait.at, wait).check(asked.request, asked.step)
            self.asked[address] = asked = asked._replace(request=mark_of(wait.input))
            self.changes.waits[asked.id] = WaitRow(address, asked)
        return await super().wait(wait, slot)

    def _checked(self, at: Address, request: object) -> Effect:
        effect, raised = visit(self.steps, at, request), self._raised.get(self.layout.address(at))
        if result := self.find("result", at):
            effect.check(result.request, result.step)
        elif raised:
            if self._failed_bodies:
                effect.check(raised.request, raised.step)
            _, unstored, why = self.history.run.error.partition(f": {raised.step}: {_UNSTORED}")
            reason = f"its result can't be stored{why}"
            self.note(
                stopped(raised, "unstored", reason) if unstored else stopped(raised, "raised")
            )
        return effect


def _moved(entry: Entry, layout: JournalLayout) -> Entry:
    place, *indices = entry.address.split("/")
    address = layout.address_of(tuple(map(int, place.split("."))), _indices(indices))
    return entry._replace(address=address)


def _indices(parts: list[str]) -> Indices:
    pairs = (part.split(":") for part in parts)
    return cast(Indices, tuple((kind, int(index)) for kind, index in pairs))
