"""Addresses in a journal, which stay as they are when the flow around a step is edited."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from agentic.durable.journal.matching import matches
from agentic.durable.journal.outline import FlowOutline, OutlineStep, drafts_around, id_of, text_of
from agentic.durable.journal.rows import StoredOutline
from agentic.runtime.address import Address, Indices, Place
from agentic.stored.fingerprints import fingerprint


class JournalLayout:
    """Today's flow under the ids of `old`, which is the outline that a run has stored."""

    def __init__(self, flow: FlowOutline, old: Sequence[OutlineStep] = ()) -> None:
        steps = _with_ids(flow.steps, old) if old else flow.steps
        text = text_of(steps)
        self.outline: StoredOutline = StoredOutline(fingerprint(text), text)
        self.ids: dict[Place, str] = {p: s.id for p, s in zip(flow.places, steps, strict=True)}
        self.places: dict[str, Place] = {id: place for place, id in self.ids.items()}
        known = {step.id for step in old or steps}
        self.added: set[Place] = {place for place, id in self.ids.items() if id not in known}
        """The places of the steps that match none of `old`."""
        self._retries = flow.retries
        briefs = {step.id: step.brief for step in steps}
        self.old_briefs: dict[str, str] = {
            step.id: step.brief for step in old if briefs.get(step.id, step.brief) != step.brief
        }
        """What each draft that has been edited asked before."""

    def address(self, at: Address) -> str:
        """Where the journal keeps a visit, such as `2.0/item:4/turn:0/`."""
        return self.address_of(at.site.place, at.indices)

    def address_of(self, place: Place, indices: Indices) -> str:
        """The step tells which branches lead to it, and a first attempt is as good as no retry."""
        text, retries = f"{self.ids.get(place) or id_of(place)}/", 0
        for kind, index in indices:
            if kind == "attempt":
                text += f"attempt@{self._retry(place, retries)}:{index}/" if index else ""
                retries += 1
            elif kind != "branch":
                text += f"{kind}:{index}/"
        return text

    def _retry(self, place: Place, depth: int) -> str:
        """What to call one of the retries around `place`, so that others may come and go."""
        around = [place[:end] for end in range(len(place) + 1) if place[:end] in self._retries]
        return self.ids[around[depth]] if depth < len(around) else f"+{depth - len(around)}"


class TurnIndex:
    """Finds what a journal holds inside a draft, among `keys` of a kind and an address."""

    def __init__(self, keys: set[tuple[str, str]]) -> None:
        self._keys = keys
        # Both are by the indices that lead to a draft, and then in order of address.
        self._direct: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._recursive: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for key in sorted(keys, key=itemgetter(1)):
            parts = key[1].partition("/")[2].split("turn:")
            for count in range(1, len(parts)):
                has_recursed = any("recursion:" in part for part in parts[count:])
                found = self._recursive if has_recursed else self._direct
                found["turn:".join(parts[:count])].append(key)

    def inside(self, draft: str) -> Iterator[tuple[str, str]]:
        """The keys of the turns of the draft at this address, and of all that its tools did."""
        id, _, path = draft.partition("/")
        direct = self._direct[path]
        # Its own addresses go on with `/` and its tools' with `.`, and `0` follows those two.
        first, last = (bisect_left(direct, id + end, key=itemgetter(1)) for end in ".0")
        yield from direct[first:last]
        for key in self._recursive[path]:  # A recursive call leads to steps outside the draft.
            turn = key[1].partition("/")[2].removeprefix(path).partition("/")[0]
            if ("result", f"{draft}{turn}/") in self._keys:
                yield key


def step_id_in(address: str) -> str:
    """The id of the step that `address` is a visit to."""
    return address.partition("/")[0]


def _with_ids(new: Sequence[OutlineStep], old: Sequence[OutlineStep]) -> list[OutlineStep]:
    pairs, version = matches(old, new), fingerprint(text_of(old))[:8]
    steps: list[OutlineStep] = []
    for index, (step, draft) in enumerate(zip(new, drafts_around(new), strict=True)):
        within = f"{steps[draft].id}." if draft >= 0 else ""
        id = old[pairs[index]].id if index in pairs else ""
        is_kept = id and id.startswith(within)
        steps.append(step._replace(id=id if is_kept else f"{within}{version}-{index}"))
    return steps
