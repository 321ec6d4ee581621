"""Runs as OpenTelemetry spans, read back from the SDK's own exporter."""

import asyncio
import json
import logging
from dataclasses import dataclass

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode
from pydantic import SecretStr

from agentic import (
    Limits,
    Runtime,
    Store,
    Usage,
    act,
    arr,
    draft,
    each,
    judge,
    recursive,
    tool,
    wait_for,
    workflow,
    yes_no,
)
from agentic.durable import Durable
from agentic.errors import BudgetSpent, Refused, StepTimeout
from agentic.events import Done, TurnStarted
from agentic.integrations.otel import Tracing
from agentic.providers import Anthropic, Cascade, Fallback, OpenAI
from agentic.testing import always_yes, call_tool, raw, respond, scripted
from tests.runtime.providers.server import Fault, Odds, Say, Server


class Traces(SpanProcessor):
    def __init__(self):
        self.started, self._exporter = 0, InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.provider.add_span_processor(self)
        self.span = self.provider.get_tracer("app").start_as_current_span

    def on_start(self, span, parent_context=None):
        self.started += 1

    def runtime(self, *, content=False, **settings):
        tracing = Tracing(tracer_provider=self.provider, content=content)
        return Runtime(observers=[tracing], **settings)

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def tree(self, parent=None):
        children = [s for s in self.spans if (s.parent and s.parent.span_id) == parent]
        return [
            (span.name, inner) if (inner := self.tree(span.context.span_id)) else span.name
            for span in sorted(children, key=lambda span: span.start_time)
        ]


@pytest.fixture
def traces(caplog):
    traces = Traces()
    yield traces
    assert len(traces.spans) == traces.started, "a span was left open"
    assert not [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]


async def run(runtime, flow, value):
    return await runtime.run(flow, value)


async def stream(runtime, flow, value):
    async with runtime.stream(flow, value) as events:
        return [event.value async for event in events if isinstance(event, Done)].pop()


both_ways = pytest.mark.parametrize("go", [run, stream])


@dataclass
class Title:
    text: str


def look_up(topic):
    return f"HUSH result for {topic}"


search = tool("search", "HUSH description", str, act(look_up))
research = draft(Title, "HUSH instruction", tools=[search]) >> judge(yes_no("HUSH question"))


def researcher():
    return scripted(
        [
            call_tool("search", "HUSH argument") + call_tool("HUSH_tool", 1),
            respond(raw('{"HUSH": 1}')),
            respond(Title("HUSH output"), usage=Usage(100, 20, 30, 10, 5)),
        ]
    )


@both_ways
async def test_a_run_is_one_span_under_the_callers_and_nests_as_the_flow_does(traces, go):
    runtime = traces.runtime(system_one=always_yes(), system_two=researcher())
    with traces.span("request") as request:
        await go(runtime, research.map(str).named("research"), "HUSH input")
        assert trace.get_current_span() is request
    agent = "invoke_agent Title", ["chat", ("execute_tool search", ["act look_up"]), "chat", "chat"]
    assert traces.tree() == [("request", [("invoke_workflow research", [agent, "judge"])])]
    assert {span.status.status_code for span in traces.spans} == {StatusCode.UNSET}


@pytest.mark.skipif(
    not hasattr(gen_ai_attributes, "GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS"),
    reason="the installed conventions are older than those that we follow",
)
async def test_attributes_are_spelt_as_the_conventions_spell_them(traces):
    runtime = traces.runtime(content=True, system_one=always_yes(), system_two=researcher())
    await runtime.run(research.named("research"), "x")
    known = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI")}
    used = {key for span in traces.spans for key in span.attributes}
    renamed = {"gen_ai.usage.cache_write.input_tokens"}  # Since the package's last release.
    assert {key for key in used if not key.startswith("agentic.")} <= known | renamed
    operations = {span.attributes.get("gen_ai.operation.name") for span in traces.spans}
    standard = {member.value for member in gen_ai_attributes.GenAiOperationNameValues}
    assert operations - standard == {"judge", None}
    last = traces.named("chat")[-1]
    assert last.kind is SpanKind.CLIENT
    assert {
        k.removeprefix("gen_ai.usage."): v for k, v in last.attributes.items() if "usage" in k
    } == {
        "input_tokens": 100,
        "output_tokens": 20,
        "cache_read.input_tokens": 30,
        "cache_write.input_tokens": 10,
        "reasoning.output_tokens": 5,
    }


@pytest.mark.parametrize("content", [False, True])
async def test_prompts_outputs_and_error_texts_are_recorded_only_when_asked_for(traces, content):
    def fail(_):
        raise ValueError("HUSH error")

    runtime = traces.runtime(content=content, system_one=always_yes(), system_two=researcher())
    with pytest.raises(ValueError, match="HUSH"):
        await runtime.run(research >> act(fail), "HUSH input")
    exported = "".join(span.to_json() for span in traces.spans)
    assert ("HUSH" in exported) is content
    for kind in "instruction", "input", "argument", "result", "output", "question", "error":
        assert (f"HUSH {kind}" in exported) is content
    rejections = traces.named("invoke_agent Title")[0].events
    assert [event.attributes["agentic.rejected"] for event in rejections] == ["tool_call", "output"]


async def test_content_is_a_list_of_messages_with_secrets_masked(traces):
    runtime = traces.runtime(content=True, system_one=always_yes(), system_two=researcher())
    await runtime.run(research, {"password": SecretStr("swordfish")})
    last = traces.named("chat")[-1].attributes
    messages = json.loads(last["gen_ai.input.messages"])
    assert [m["role"] for m in messages] == ["user", "assistant", "tool", "assistant", "user"]
    call, response = messages[1]["parts"][0], messages[2]["parts"][0]
    tool_span = traces.named("execute_tool search")[0].attributes
    assert call["id"] == response["id"] == tool_span["gen_ai.tool.call.id"]
    assert json.loads(last["gen_ai.output.messages"])[0]["finish_reason"] == "stop"
    assert "swordfish" not in "".join(span.to_json() for span in traces.spans)


@both_ways
async def test_spans_that_acts_open_nest_under_their_own_step_in_concurrent_runs(traces, go):
    def in_thread(label):
        with traces.span(f"thread {label}"):
            return label

    async def on_loop(label):
        with traces.span(f"loop {label}"):
            await asyncio.sleep(0.001)

    runtime = traces.runtime()
    flow = each((act(in_thread).named("a") >> act(on_loop).named("b")).named("item"))

    async def request(name):
        with traces.span(name):
            await go(runtime, flow, [f"{name}{n}" for n in range(3)])

    def expected(name):
        items = [
            ("item", [("a", [f"thread {name}{n}"]), ("b", [f"loop {name}{n}"])]) for n in range(3)
        ]
        return name, [("invoke_workflow", [("each", items)])]

    await asyncio.gather(request("x"), request("y"))
    assert traces.tree() == [expected("x"), expected("y")]


async def test_each_of_a_turns_parallel_calls_has_its_own_id_and_sub_agent(traces):
    helper = tool("ask", "Ask", str, draft(int, "Count"))
    calls = call_tool("ask", "a") + call_tool("ask", "b")
    model = scripted({Title: [calls, respond(Title("t"))], int: lambda _: respond(1)})
    await traces.runtime(system_two=model, content=True).run(draft(Title, "Go", tools=[helper]), 1)
    asked = ("execute_tool ask", [("invoke_agent ask", ["chat"])])
    [(_, [(_, inside)])] = traces.tree()
    assert [part[0] for part in inside[1:3]] == [asked[0]] * 2
    assert [part[1] for part in inside[1:3]] == [[("invoke_agent int", ["chat"])]] * 2
    assert {
        (span.attributes["gen_ai.tool.call.id"], span.attributes["gen_ai.tool.call.arguments"])
        for span in traces.named("execute_tool ask")
    } == {("call_0_0", '{"value":"a"}'), ("call_0_1", '{"value":"b"}')}


@both_ways
async def test_a_failed_turn_names_its_model_its_error_and_what_it_was_billed(traces, go):
    model = scripted([Refused("no", usage=Usage(7, 1))])
    with pytest.raises(Refused):
        await go(traces.runtime(system_two=model), draft(Title, "Go"), None)
    assert [span.name for span in traces.spans] == ["chat", "invoke_agent Title", "invoke_workflow"]
    for span in traces.spans:
        assert span.status.status_code is StatusCode.ERROR
        assert span.attributes["error.type"] == "agentic.errors.Refused"
    assert traces.spans[0].attributes["gen_ai.provider.name"] == "scripted"
    assert [s.attributes.get("gen_ai.usage.input_tokens") for s in traces.spans] == [7, None, None]


async def test_a_fallback_shows_who_was_asked_and_who_answered(traces):
    with Server(Fault("quota"), Say({"text": "Dune"})) as server:
        first = Anthropic(model="first", base_url=server.url, api_key="any")
        second = OpenAI(model="second", base_url=server.url, api_key="any")
        async with traces.runtime(system_two=Fallback(first, second)) as runtime:
            await runtime.run(draft(Title, "Go"), None)
    chat = traces.spans[0].attributes
    assert chat["gen_ai.request.model"] == "anthropic:first,openai:second"
    assert (chat["gen_ai.provider.name"], chat["gen_ai.response.model"]) == ("openai", "second")


async def test_a_cascade_shows_the_last_judge_that_it_asked_and_the_tokens_of_both(traces):
    with Server(Odds([[1, 0]]), Odds([[0.5, 0.5]]), Odds([[1, 0]])) as server:
        judges = (OpenAI(name, base_url=server.url, api_key="any") for name in ("small", "large"))
        async with traces.runtime(system_one=Cascade(*judges, sure=0.9)) as runtime:
            for fruit in "fig", "plum":
                await runtime.run(judge(yes_no("Is it ripe?")), fruit)
    spans = [span.attributes for span in traces.named("judge")]
    shown = [(it["gen_ai.response.model"], it["gen_ai.usage.input_tokens"]) for it in spans]
    assert shown == [("small", 100), ("large", 200)]


async def test_a_handled_failure_marks_its_own_step_and_a_pure_step_shows_only_then(traces):
    def invert(number):
        return 1 / number

    await traces.runtime().run(each(arr(invert).catch(ZeroDivisionError)), [1, 0])
    assert traces.tree() == [("invoke_workflow", [("each", ["catch", ("catch", ["arr invert"])])])]
    failed = [span for span in traces.spans if span.status.status_code is StatusCode.ERROR]
    assert [(s.name, s.attributes["error.type"]) for s in failed] == [
        ("arr invert", "ZeroDivisionError")
    ]


async def never(_):
    await asyncio.Event().wait()


@both_ways
async def test_a_timeout_is_the_error_and_what_it_stopped_is_cancelled(traces, go):
    flow = each(draft(Title, "Go")).timeout(0.05)
    with pytest.raises(StepTimeout):
        await go(traces.runtime(system_two=scripted(never)), flow, [1, 2])
    for span in traces.spans:
        stopped = span.name not in ("timeout", "invoke_workflow")
        assert span.attributes.get("agentic.cancelled", False) is stopped
        assert (span.status.status_code is StatusCode.ERROR) is not stopped


async def test_a_spent_time_budget_is_the_runs_error(traces):
    with pytest.raises(BudgetSpent):
        await traces.runtime(limits=Limits(seconds=0.01)).run(act(never), None)
    assert traces.spans[-1].attributes["error.type"] == "agentic.errors.BudgetSpent"


async def test_a_reader_that_leaves_closes_every_span(traces):
    runtime = traces.runtime(system_two=scripted(never))
    async with runtime.stream(draft(Title, "Go"), None) as events:
        async for event in events:
            assert not trace.get_current_span().is_recording()
            if isinstance(event, TurnStarted):
                break
    assert traces.tree() == [("invoke_workflow", [("invoke_agent Title", ["chat"])])]
    assert all(span.attributes["agentic.cancelled"] for span in traces.spans)


async def test_a_run_inside_an_act_nests_under_it(traces):
    runtime = traces.runtime()

    def inner(value):
        return runtime.run_sync(act(look_up), value)

    await runtime.run(act(inner), "x")
    nested = ("invoke_workflow", ["act look_up"])
    assert traces.tree() == [("invoke_workflow", [("act inner", [nested])])]


async def test_a_replayed_answer_counts_no_tokens(traces, tmp_path):
    model, flow = scripted([respond(Title("t"), usage=Usage(9, 9))]), draft(Title, "Go")
    await Runtime(system_two=model, store=Store(tmp_path / "s", "record")).run(flow, None)
    await traces.runtime(store=Store(tmp_path / "s", "replay")).run(flow, None)
    chat = traces.spans[0].attributes
    assert chat["agentic.replayed"]
    assert "gen_ai.usage.input_tokens" not in chat


async def test_a_resumed_run_doesnt_report_its_tokens_again(traces, tmp_path):
    flow = draft(str, "Write").alongside(wait_for(bool, "Send it?"))
    runtime = traces.runtime(system_two=scripted([respond("Hello")]))
    runs = Durable(flow, takes=int, runtime=runtime, path=tmp_path / "runs.db")
    (wait,) = (await runs.start("r", 1)).waits
    await runs.answer("r", wait.id, True)
    asked, replayed = (span.attributes for span in traces.spans if span.name.startswith("chat"))
    assert "gen_ai.usage.input_tokens" in asked
    assert "gen_ai.usage.input_tokens" not in replayed
    assert replayed["agentic.replayed"]


async def test_a_second_tracing_is_reported_and_gets_no_content_of_the_firsts(caplog):
    private, public = Traces(), Traces()
    observers = [*private.runtime(content=True).observers, *public.runtime().observers]
    runtime = Runtime(system_two=scripted([respond("secret")]), observers=observers)
    await runtime.run(draft(str, "Write"), "secret")
    assert "secret" in str([dict(span.attributes) for span in private.spans])
    assert (public.started, len(private.spans)) == (0, private.started)
    assert "a run takes one `Tracing`" in caplog.text


@both_ways
async def test_a_workflow_or_a_recursive_flow_that_is_the_whole_run_has_one_span(traces, go):
    @workflow
    def find(topic):
        return topic >> act(look_up)

    @recursive
    def dig(again):
        return find

    for flow in find, dig:
        await go(traces.runtime(), flow, "x")
    assert traces.tree() == [
        ("invoke_workflow find", ["act look_up"]),
        ("invoke_workflow dig", [("find", ["act look_up"])]),
    ]
