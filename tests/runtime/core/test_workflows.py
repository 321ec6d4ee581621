"""Running flows that are written as functions."""

import asyncio
import gc
import weakref
from dataclasses import dataclass

import pytest

from agentic import (
    Limits,
    Runtime,
    Value,
    act,
    arr,
    draft,
    each,
    join,
    other_failures,
    route,
    together,
    tool,
    wait_for,
    when,
    workflow,
)
from agentic.errors import PreflightError, Refused
from agentic.events import PartialOutput, StepStarted
from agentic.testing import call_tool, invented, respond, scripted, stand_in


@dataclass
class Trip:
    city: str
    nights: int


def ask(name):
    return draft(str, name).named(name)


class Model:
    """Answers with a step's instruction. A step in `holds` first waits for another to start."""

    def __init__(self, **holds):
        self.holds, self.log, self.inputs, self.started = holds, [], {}, {}

    def event(self, name):
        return self.started.setdefault(name, asyncio.Event())

    async def __call__(self, conversation):
        name = conversation.brief.instruction
        self.log.append(f"{name}(")
        self.inputs[name] = conversation.input.data
        self.event(name).set()
        if name in self.holds:
            await asyncio.wait_for(self.event(self.holds[name]).wait(), 30)
        await asyncio.sleep(0)
        self.log.append(f"){name}")
        return respond(name)

    def run(self, flow, value="in", **options):
        return Runtime(system_two=scripted(self), **options).run(flow, value)


async def test_a_model_reads_the_names_given_to_join_and_a_tuple_fills_a_record():
    @workflow
    def plan(city: Value[str]) -> Value[Trip]:
        nights = city.map(len)
        trip = join(city, nights).into(Trip)
        _ = join(where=city, trip=trip) >> ask("note")
        return trip

    model = Model()
    assert await model.run(plan, "Oslo") == Trip("Oslo", 4)
    assert model.inputs == {
        "note": {"where": "Oslo", "trip": {"type": "Trip", "city": "Oslo", "nights": 4}}
    }


async def test_the_function_is_called_once_and_each_line_runs_once_however_often_it_is_read():
    built, ran = [], []

    @workflow
    def flow(n):
        built.append(1)
        twice = n.map(lambda n: ran.append("read") or n * 2)
        n.map(lambda _: ran.append("unread"))
        return join(twice, twice, n)

    assert [await Runtime().run(flow, n) for n in (1, 2)] == [(2, 2, 1), (4, 4, 2)]
    assert (built, ran) == ([1], ["read", "unread"] * 2)


async def test_a_workflow_may_return_its_input_and_mixes_with_arrows():
    same = workflow(lambda n: n)
    flow = arr(abs) >> together(same, workflow(lambda n: n >> same >> arr(str)))
    assert await Runtime().run(flow, -3) == (3, "3")


@workflow
def uneven(x):
    slow, quick = x >> ask("slow"), x >> ask("quick")
    return join(slow >> ask("after_slow"), quick.map(str.upper) >> ask("after_quick"))


async def test_a_line_starts_once_its_own_inputs_are_ready():
    model = Model(slow="after_quick")
    assert await model.run(uneven) == ("after_slow", "after_quick")
    assert (model.inputs["after_slow"], model.inputs["after_quick"]) == ("slow", "QUICK")


async def test_a_concurrency_of_one_runs_the_lines_from_top_to_bottom():
    model = Model()
    await model.run(uneven, limits=Limits(concurrency=1))
    assert "".join(model.log) == (
        "slow()slowquick()quickafter_slow()after_slowafter_quick()after_quick"
    )


async def test_addresses_do_not_depend_on_which_line_ends_first():
    async def addresses(model):
        events = []
        await model.run(uneven, observers=[events.append])
        return sorted((e.at.key, e.names) for e in events if isinstance(e, StepStarted))

    first = await addresses(Model(slow="after_quick"))
    assert first == await addresses(Model(quick="after_slow"))
    assert len({key for key, _ in first}) == len(first)


def nothing(_: object) -> str:
    return ""


@pytest.mark.parametrize(
    "middle",
    [
        ask("middle") >> act(nothing),
        ask("middle") >> wait_for(str, "Go on?"),
        draft(str, "middle", tools=[tool("t", "Never called", str, act(nothing))]),
        workflow(lambda x: x >> ask("middle") >> act(nothing)).retry(2),
    ],
)
async def test_a_line_that_may_act_or_wait_overlaps_no_other(middle):
    @workflow
    def flow(x):
        return join(x >> ask("a"), x >> ask("b"), x >> middle, x >> ask("c"), x >> ask("d"))

    model = Model(a="b", c="d")
    await model.run(flow, on_wait=lambda _: "yes")
    assert model.log[4:6] == ["middle(", ")middle"]
    assert set(model.log[:4]) == {"a(", ")a", "b(", ")b"}


async def test_a_failing_line_cancels_those_beside_it_and_no_line_below_starts():
    seen, started = [], asyncio.Event()

    async def reply(conversation):
        if conversation.brief.instruction == "bad":
            await started.wait()
            raise Refused("no")
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            raise ValueError("cleanup")

    @workflow
    def flow(x):
        bad, _ = x >> ask("bad"), x >> ask("stuck")
        bad.map(seen.append)
        return x >> act(seen.append)

    with pytest.raises(Refused) as caught:
        await Runtime(system_two=scripted(reply)).run(flow, "")
    assert caught.value.step.startswith("flow > bad")
    assert ([str(other) for other in other_failures(caught.value)], seen) == (["cleanup"], [])


async def test_an_inner_workflow_reads_outer_values_in_an_each_a_route_and_a_tool():
    @workflow
    def outer(base):
        step = base.map(lambda n: n * 10)
        add = workflow(lambda n: join(n, step).into(lambda a, b: a + b))
        deep = workflow(lambda n: n.map(lambda n: [n, -n]) >> each(add))
        cases = route(when(int) >> deep, when(str) >> workflow(lambda _: base))
        agent = draft(str, "Add", tools=[tool("add", "Add", int, add)])
        return join(base.map(lambda n: [n, "x"]) >> each(cases), base >> agent)

    model = scripted([call_tool("add", 5), respond("done")])
    assert await Runtime(system_two=model).run(outer, 2) == ([[22, 18], 2], "done")
    assert model.requests[1].history[0].results[0].content.data == 25


async def test_a_line_waits_for_the_outer_values_that_a_flow_inside_it_reads():
    @workflow
    def flow(x):
        late, _ = x >> ask("late"), x >> ask("other")
        return x >> workflow(lambda _: late >> ask("inner"))

    model = Model(late="other")
    await model.run(flow)
    assert model.inputs["inner"] == "late"


async def test_a_line_of_an_inner_workflow_runs_for_each_item_even_if_it_reads_only_outer_values():
    seen = []

    @workflow
    def flow(items):
        return items >> each(workflow(lambda _: items >> act(seen.append)))

    await Runtime().run(flow, [1, 2, 3])
    await Runtime().run(flow, [])
    assert seen == [[1, 2, 3]] * 3


async def test_runs_at_once_keep_their_own_outer_values():
    async def pair(values):
        await asyncio.sleep(0)
        return values

    @workflow
    def flow(n):
        return n.map(range).map(list) >> each(workflow(lambda i: join(n, i) >> act(pair)))

    assert await Runtime().run(each(flow), [1, 2]) == [[(1, 0)], [(2, 0), (2, 1)]]


@pytest.mark.parametrize("overlapping", [False, True])
async def test_a_value_is_freed_once_no_later_line_needs_it(overlapping):
    made = {}

    def make(name):
        def made_here(_):
            made[name] = weakref.ref(trip := Trip(name, 1))
            return trip

        return made_here

    def alive(_):
        gc.collect()
        return sorted(name for name, ref in made.items() if ref())

    @workflow
    def flow(x):
        read, joined, lent, kept = (x.map(make(n)) for n in ("read", "joined", "lent", "kept"))
        x.map(make("unread"))
        first = (x if overlapping else read) >> ask("first")
        second = join(a=joined, b=x if overlapping else first, c=read) >> ask("second")
        third = second.map(list) >> each(workflow(lambda _: lent.map(lambda t: t.nights)))
        return join(join(first, third).map(alive), kept.map(lambda t: t.city))

    names, _ = await Model().run(flow)
    assert set(names) <= {"kept"}


async def test_a_workflows_own_input_is_freed_too():
    @workflow
    def flow(trip):
        return trip.map(weakref.ref).map(lambda ref: ref() is None)

    assert await Runtime().run(arr(lambda city: Trip(city, 1)) >> flow, "Oslo")


async def test_preflight_and_stand_ins_see_the_steps_of_every_line():
    @workflow
    def flow(x):
        inner = workflow(lambda _: x >> act(nothing))
        return join(x >> inner, x >> ask("write"))

    with pytest.raises(PreflightError, match="flow > write"):
        await Runtime().run(flow, "")
    assert await Model().run(stand_in(flow, {"nothing": str.upper})) == ("IN", "write")


@pytest.mark.parametrize(
    ("body", "answers"),
    [
        (lambda x: join(x=x, a=x >> ask("a")) >> ask("b"), {"b"}),
        (lambda x: (x >> ask("a"), x >> ask("b"))[0], set()),
        (lambda x: (x >> ask("a"), x >> ask("b"))[1], set()),
        (lambda x: (x >> ask("a"), x >> act(nothing), x >> ask("b"))[2], {"b"}),
    ],
)
async def test_streamed_text_is_the_answer_only_if_no_other_line_can_still_fail(body, answers):
    async with Runtime(system_two=invented()).stream(workflow(body), "x") as run:
        partials = [event async for event in run if isinstance(event, PartialOutput)]
    assert {event.names[-1] for event in partials if event.is_answer} == answers
