"""What a journal knows of a flow's steps, and the record of one visit to one of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from agentic.errors import ContractError, DurableError, Fault, PreflightError
from agentic.flow import nodes
from agentic.flow.agentic import Erased
from agentic.flow.io_types import output_type
from agentic.runtime.address import Address, Indices, Place, Site
from agentic.runtime.plan import plan_of
from agentic.stored.by_contract import reason_for
from agentic.stored.first_release import SORTED
from agentic.stored.identity import journal_identities
from agentic.stored.typed_values import StoredType, stored_type


class Entry(NamedTuple):
    """One line of a run's journal."""

    kind: str
    address: str
    step: str
    """The step as people read it, for errors."""
    request: str
    """A fingerprint of the step and of what it was given."""
    outcome: str
    """As JSON."""


class Mismatch(DurableError):
    """The flow is not the one that wrote the journal."""

    OPENING = "the flow no longer matches the run's journal"

    def __init__(self, step: object, change: str) -> None:
        super().__init__(
            f"{self.OPENING}: {change}. Resume with the code that started the run, "
            "and keep clocks and randomness inside acts"
        )
        self.step: str = str(step)


def indices_in(data: Any) -> Indices:
    """Indices that have been through JSON."""
    return tuple((kind, index) for kind, index in data)


def load_stored(form: StoredType, text: str, step: object) -> object:
    """The value that `step` stored, unless its type has changed too much since."""
    try:
        return form.load(text)
    except Exception as error:
        why = error if isinstance(error, DurableError) else reason_for(error)
        raise Mismatch(step, f"what it stored is no {form.name} ({why})") from error


@dataclass(frozen=True)
class Step:
    """An act, a draft, a judgement or a wait."""

    site: Site
    node: nodes.Effect
    identity: str
    """A fingerprint of all that the step asks, whatever its input. Names are no part of it."""
    rank: int
    """How many steps of the same identity come before it in the flow."""
    gives: StoredType
    """How an act's result or a wait's answer is stored."""
    released_identity: str | None
    """Its identity in the first release, or None if that depended on the hash seed."""

    def is_known_as(self, identity: str) -> bool:
        """Whether a journal that has `identity` here means this step."""
        if self.released_identity is None and not identity.startswith(SORTED):
            return True
        return identity in (self.identity, self.released_identity)


class Steps:
    """The effects of a flow, by place. Making it refuses a flow that can't be durable."""

    def __init__(self, flow: Erased) -> None:
        self.by_place: dict[Place, Step] = {}
        if faults := list(self._gather(flow)):
            raise PreflightError(faults)
        reached = plan_of(flow).reached
        self.around_effects: set[Place] = _around(reached)
        """The places of everything that has an effect inside it."""
        self.around_waits: set[Place] = _around(
            site for site in reached if isinstance(site.node, nodes.WaitFor)
        )

    def __getitem__(self, at: Address) -> Step:
        return self.by_place[at.site.place]

    def expect(self, place: Place, identity: str, label: str) -> Step:
        """The step that a journal knows as `label`, unless the flow has changed there."""
        step = self.by_place.get(place)
        if step is None or not step.is_known_as(identity):
            raise Mismatch(label, "this step has changed or gone")
        return step

    def _gather(self, flow: Erased) -> Iterator[Fault]:
        ranks: Counter[str] = Counter()
        for site, node in plan_of(flow).effects.items():
            stores_a_value = isinstance(node, nodes.Act | nodes.WaitFor)
            form = output_type(node) if stores_a_value else object
            if form is None:
                problem = "a durable run stores each act's result, but its type is unknown"
                yield Fault(site.label, f"{problem}: annotate it, as in `def pay(x) -> Receipt`")
                continue
            identity, released = journal_identities(node)
            try:
                step = Step(site, node, identity, ranks[identity], stored_type(form), released)
                self.by_place[site.place] = step
                ranks[identity] += 1
            except ContractError as error:
                yield Fault(site.label, f"a durable run can't store this result: {error}")


def _around(sites: Iterable[Site]) -> set[Place]:
    return {site.place[:length] for site in sites for length in range(len(site.place))}
