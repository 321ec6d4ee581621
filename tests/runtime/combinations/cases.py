"""One random flow, and each way of running it, held against what its plain run gave."""

import asyncio
import json
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import SecretStr

from agentic import Example, Ledger, Limits, Runtime, Said, Store, describe, identity
from agentic.durable import Finished, Waiting, idempotency_key
from agentic.errors import BudgetSpent, DurableError, StepTimeout
from agentic.evals import evaluate
from agentic.events import (
    PartialVoided,
    Rejected,
    StepFailed,
    StepFinished,
    StepStarted,
    TextDelta,
    ToolCalled,
    TurnStarted,
)
from agentic.integrations.otel import Tracing
from tests.runtime.combinations.flows import (
    EXPECTED,
    SECRET,
    UNANSWERED,
    Builder,
    Order,
    OrderDict,
    function_of,
    mix,
    spelled,
)
from tests.runtime.durable.kit import Process

VARIED = [5, 28, 37, 53, 82, 86, 95, 124, 140, 197, 198, 212, 259]
"""Seeds of small flows that between them run most kinds of step, rejection and failure."""


@dataclass
class Outcome:
    result: object
    acts: Counter
    """How often each act ran on each input."""
    keys: Counter
    """With how many idempotency keys."""
    requests: int
    spend: object


def answer_to(question, shown):
    assert SECRET not in str(shown)
    number = mix(question, json.dumps(shown, sort_keys=True))
    return number % 4 > 0 if question.startswith("May") else number


async def result_of(work):
    try:
        return await work
    except EXPECTED as error:
        return error


class Case:
    def __init__(self, seed, models, function=None):
        self.seed, self.models, self._chance = seed, models, Random(seed)
        self._function, self._is_orderly = function or function_of(seed), seed % 3 > 0
        concurrency = self._chance.choice([1, 2, 64, 64])
        self._limits = Limits(concurrency=concurrency, turns=4, rejections=2, rounds=3, depth=2)
        self._takes = self._chance.choice([Order, OrderDict])
        self._order = self._takes(number=7, token=SecretStr(SECRET), pin=SECRET)
        self._acts, self._on_act, self.flow = [], lambda: None, self._built()

    def _built(self, edits=None):
        return identity(self._takes) >> Builder(self._effect, self._is_orderly, edits).flow(
            self._function
        )

    async def _effect(self, name, value):
        self._acts.append((idempotency_key(), (name, made := mix(name, value))))
        self._on_act()
        await asyncio.sleep(0)
        return made

    def _runtime(self, models=None, **settings):
        return Runtime(
            **self.models.settings() if models is None else models,
            **{"limits": self._limits} | settings,
            on_wait=self._person,
        )

    async def _person(self, wait):
        if wait.question == UNANSWERED:
            await asyncio.Event().wait()
        return answer_to(wait.question, wait.shown.data)

    def _outcome(self, result, spend=None):
        acts, self._acts, requests = self._acts, [], self.models.requests
        assert SECRET not in str(requests)
        assert len(dict(acts)) == len(set(acts)), "one key went with two inputs"
        done, keys = Counter(it for _, it in acts), Counter(dict(acts).values())
        self.models.requests = []
        return Outcome(spelled(result), done, keys, len(requests), spend)

    async def _run(self, runtime):
        ledger = Ledger()
        async with runtime:
            result = await result_of(runtime.run(self.flow, self._order, ledger=ledger))
        return self._outcome(result, ledger.total)

    def _agrees(self, outcome, *, times=1):
        if self.is_raced:
            return
        plain = self.plain
        assert outcome.result == plain.result
        assert outcome.acts == Counter({it: n * times for it, n in plain.acts.items()})
        assert outcome.keys == Counter({it: n * times for it, n in plain.keys.items()})
        assert outcome.requests == plain.requests * times
        assert outcome.spend in (None, sum([plain.spend] * (times - 1), plain.spend))

    async def start(self):
        """The plain run, and one with an observer and tracing."""
        self.plain, self._events = await self._run(self._runtime()), []
        spans, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(spans))
        observers = [self._events.append, Tracing(tracer_provider=provider, content=True)]
        observed = await self._run(self._runtime(observers=observers))
        failed = [e.at for e in self._events if isinstance(e, StepFailed)]
        self.is_raced = not self._is_orderly and any(
            at.site.kind in ("workflow", "each", "together", "draft") for at in failed
        )
        # A timeout with no model call inside it stays real in a replay, and so may race again.
        timed_out = (isinstance(getattr(e, "error", None), StepTimeout) for e in self._events)
        self._may_race_again = self.is_raced and any(timed_out)
        self._agrees(observed)
        self._calls = observed.spend.calls
        started = Counter(e.at.key for e in self._events if isinstance(e, StepStarted))
        ended = Counter(e.at.key for e in self._events if isinstance(e, StepFinished | StepFailed))
        assert started == ended and max(started.values(), default=1) == 1
        written = [span.to_json() for span in spans.get_finished_spans()]
        assert SECRET not in f"{self._events}{written}"

    async def described(self):
        description, again = describe(self.flow), describe(self._built())
        texts = [str(description), description.mermaid(), description.dot(), description.to_json()]
        assert description.snapshot() == again.snapshot()
        assert all(texts) and SECRET not in f"{texts}{description.snapshot()}"

        def most(kind):
            visits = Counter(_draft_of(e) for e in self._events if isinstance(e, kind))
            return max(visits.values(), default=0)

        calls, turns = description.calls(), most(TurnStarted) * 2  # Chat Completions asks twice.
        lows = {name: int(name[0] != "n") for name in calls.variables}
        highs = dict.fromkeys(calls.variables, 3) | {"tries": turns, "turns": turns}
        highs |= {name: 43 for name in calls.variables if name[0] == "c"}
        highs |= {"tool_calls": most(ToolCalled), "summaries": self._calls}
        assert self._calls <= calls.most.at(**highs)
        assert self._events[-1].error or calls.fewest.at(**lows) <= self._calls

    async def _stream(self, runtime):
        ledger = Ledger()
        async with runtime:
            events = runtime.stream(self.flow, self._order, ledger=ledger, sub_agents=True)
            result = await result_of(_read(events))
        return self._outcome(result, ledger.total)

    async def streamed(self):
        self._agrees(await self._stream(self._runtime()))

    async def unsteady(self):
        """Some requests fail, and some streams break off, before a retry gets through."""
        with self.models.failing():
            outcome = await self._stream(self._runtime())
        self._agrees(replace(outcome, spend=None))

    async def _map(self, runtime):
        ledger = Ledger()
        async with runtime, runtime.map(self.flow, [self._order] * 2, ledger=ledger) as rows:
            return [row.result.value async for row in rows], ledger.total

    async def mapped(self):
        self._two_agree(*await self._map(self._runtime()))

    async def mapped_and_replayed(self, path, **models):
        path.write_text("")
        store = Store(path, "record")
        rows, spend = await self._map(self._runtime(self.models.settings(**models), store=store))
        store.commit()
        twice = self.plain.spend + self.plain.spend
        self._two_agree(rows, replace(spend, cost=twice.cost))  # A batch has a price of its own.
        again, _ = await self._map(self._runtime({}, store=Store(path, "replay")))
        assert self._outcome(again).result == spelled(rows) or self._may_race_again

    async def batched(self, path):
        await self.mapped_and_replayed(path, batch=True)

    async def evaluated(self):
        acts = [part.name for part in describe(self.flow).walk() if part.name]
        async with self._runtime() as runtime:
            repeat = self.seed % 2 + 1
            examples = [Example(self._order, None)] * (2 // repeat)
            report = await evaluate(
                self.flow, examples, runtime, score=lambda *_: 1, repeat=repeat, acts=acts
            )
        assert SECRET not in f"{report}{report.to_html()}"
        self._two_agree([row.result.value for row in report.rows], report.spend)

    def _two_agree(self, results, spend):
        first, second = results
        for result in results:
            if isinstance(result, Exception) and not isinstance(result, EXPECTED):
                raise result
        assert self.is_raced or spelled(first) == spelled(second)
        self._agrees(self._outcome(first, spend), times=2)

    async def replayed(self, path):
        """Even where steps raced, a replay ends as the recorded run did."""
        path.write_text("")
        record, replay = Random(self.seed).choices([self._run, self._stream], k=2)
        self._agrees(
            recorded := await record(self._runtime(store=(store := Store(path, "record"))))
        )
        store.commit()
        assert SECRET not in path.read_text("utf-8")
        replayed = await replay(self._runtime({}, store=Store(path, "replay")))
        assert replayed.result == recorded.result or self._may_race_again
        assert replayed.requests == 0
        if not self.is_raced:
            assert (replayed.acts, replayed.spend.calls) == (recorded.acts, recorded.spend.calls)

    async def topped_up(self, path):
        """A recording that a budget cut short replays so, and can be finished."""
        if self.is_raced or self.plain.spend.calls < 2:
            return
        path.write_text("")
        short = replace(self._limits, calls=Random(self.seed).randrange(1, self.plain.spend.calls))
        for models, mode in (None, "replay_or_record"), ({}, "replay"):
            with pytest.raises(BudgetSpent):
                await self._run(self._runtime(models, store=Store(path, mode), limits=short))
        self._acts = []
        rest = await self._run(self._runtime(store=Store(path, "replay_or_record")))
        self._agrees(replace(rest, requests=self.plain.requests, spend=None))

    async def durable(self, backend, *, crashes):
        """Waits are answered later, a few at a time, and mostly by a new process."""
        chance, loop, id = Random(self.seed), asyncio.get_running_loop(), f"{self.seed}/{crashes}"
        # The budget is just enough, so a call that is counted twice spends it.
        budget = None if crashes or self.is_raced else self.plain.spend.calls or None
        runtime = self._runtime(limits=replace(self._limits, calls=budget)).replace(on_wait=None)
        if crashes and not backend.server:  # A budget stops the run too, until it is lifted.
            runtime = runtime.replace(limits=replace(self._limits, calls=chance.randint(1, 40)))
        process, outcome, stops = None, None, 0

        def stop_at_times():
            nonlocal stops
            if crashes and stops < (2 if backend.server else 8) and chance.random() < 0.1:
                stops += 1
                loop.call_soon_threadsafe(driving.cancel)

        self._on_act = self.models.on_request = stop_at_times
        async with runtime:
            while not isinstance(outcome, (Finished, *EXPECTED)):
                is_new = outcome and chance.random() < (0.1 if backend.server else 0.5)
                if is_new or (not outcome and (process is None or process.is_dead)):
                    runs = await backend.open(self._built(chance), self._takes, runtime)
                    assert id not in await runs.check()
                    if crashes and not backend.server:
                        process = Process(runs, chance, is_mortal=True)
                waits = outcome.waits if isinstance(outcome, Waiting) else ()
                waits = [wait for wait in waits if wait.question != UNANSWERED]
                waits, outcome = chance.sample(waits, min(len(waits), chance.randint(1, 3))), None
                replies = {wait.id: answer_to(wait.question, wait.input) for wait in waits}
                if replies:
                    call = runs.answer_many(id, replies)
                elif any(run.id == id and run.state == "unstored" for run in await runs.runs()):
                    call = runs.try_again(id)
                elif not backend.server and chance.random() < 0.3:
                    call = _read(runs.stream(id, self._order), is_whole=False)
                else:
                    call = runs.start(id, self._order)
                driving = asyncio.create_task(result_of(call))
                await asyncio.wait([driving])
                try:
                    with suppress(asyncio.CancelledError):
                        outcome = driving.result()
                except BudgetSpent:
                    assert crashes
                    runtime, process = runtime.replace(limits=self._limits), None
                except DurableError as error:
                    if "the database is away" not in str(error):
                        raise
            self._on_act = self.models.on_request = lambda: None
            got = self._outcome(outcome.value if isinstance(outcome, Finished) else outcome)
            runs = await backend.open(self._built(), self._takes, runtime)
            if isinstance(outcome, Finished):
                again = self._outcome(await runs.result(id))
                assert (again.result, again.acts, again.requests) == (got.result, {}, 0)
        if crashes:  # What was under way is done again, under the same key.
            assert self.is_raced or got.acts >= self.plain.acts
            got = replace(got, acts=self.plain.acts, requests=self.plain.requests)
        self._agrees(got)


async def _read(stream, *, is_whole=True):
    """What a stream ends with. If `is_whole`, each text's deltas must add up to it."""
    texts = defaultdict(dict)
    async with stream as events:
        async for event in events:
            assert SECRET not in repr(event)
            match event:
                case TextDelta(at, text):
                    turns = texts[_draft_of(event)]
                    turns[at.key] = turns.get(at.key, "") + text
                case PartialVoided(at):
                    texts[_draft_of(event)].pop(at.key, None)
                case Rejected(at, call=None):
                    assert at.key not in texts[_draft_of(event)]
                case StepFinished(at, output) if is_whole and at.site.kind == "draft":
                    turns = list(texts[at.site, at.indices].values())
                    if isinstance(output, str):
                        assert turns == [output]
                    elif isinstance(output, Said) and isinstance(output.value, str):
                        assert turns[-1].endswith(output.value)
    return event.value


def _draft_of(event):
    return event.at.site, event.at.indices[:-1]
