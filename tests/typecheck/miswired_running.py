"""Mistakes in setting up a runtime and running a flow, one on each line."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownVariableType=false, reportUnknownMemberType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false
# mypy: disable-error-code="var-annotated"

from mcp import Client

from agentic import Limits, Runtime, Store, describe, draft, each, run
from agentic.durable import Durable
from agentic.durable.temporal import Temporal
from agentic.integrations.mcp import flow_tool, mcp_tools
from agentic.providers import Anthropic, Fallback, Jev
from agentic.testing import always_yes, call_tool, respond, scripted, stand_in

from .domain import DB, Db, Joke, Mailer, Picture, Plain, punchline
from .wired_flows import joke, kid_friendly, line

_runtime = Runtime()
_joke = Joke("", "")

model_judge_drafts = Runtime(system_two=Jev())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
model_class = Runtime(system_two=Anthropic)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
model_name = Runtime(system_two="claude")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
model_script_judges = Runtime(system_one=scripted([]))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
model_answers_draft = Runtime(system_two=always_yes())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
role_name = Runtime(roles={"fast": "haiku"})  # type: ignore[dict-item]  # pyright: ignore[reportArgumentType]
role_model_for_name = draft(Joke, "", model=Anthropic())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
fallback_judge_drafts = Runtime(system_two=Fallback(Anthropic(), Jev()))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
fallback_nothing_shared = Fallback(Jev(), scripted([]))  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType, reportCallIssue]
fallback_alone = Fallback(Anthropic())  # type: ignore[call-overload]  # pyright: ignore[reportCallIssue]

limits_unknown = Limits(retries=3)  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
limits_fraction = Limits(turns=2.5)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
store_mode = Store("calls.jsonl", "playback")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
store_path = Runtime(store="calls.jsonl")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
observer_input = Runtime(observers=[punchline])  # type: ignore[list-item]  # pyright: ignore[reportArgumentType]
observer_not_listed = Runtime(observers=print)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
wait_handler_input = Runtime(on_wait=punchline)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

provide_value = _runtime.provide(DB, "postgres://")  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
provide_other = _runtime.provide(DB, Mailer())  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
provide_class = _runtime.provide(DB, Db)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
provide_no_key = _runtime.provide(Db, Db())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

run_input = _runtime.run(kid_friendly, "a joke")  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
run_no_input = _runtime.run(joke)  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
run_swapped = _runtime.run(_joke, kid_friendly)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
run_function = _runtime.run(punchline, _joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
run_no_contract = _runtime.run(joke, Plain())  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
run_item_for_list = _runtime.run(each(line), _joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
run_not_awaited: Joke = _runtime.run(kid_friendly, _joke)  # type: ignore[assignment]  # pyright: ignore[reportAssignmentType]
run_sync_input = _runtime.run_sync(line, None)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
run_sync_output: Picture = _runtime.run_sync(kid_friendly, _joke)  # type: ignore[assignment]  # pyright: ignore[reportAssignmentType]
run_once_input = run(line, "a joke")  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
stream_input = _runtime.stream(line, "a joke")  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
stream_not_entered = aiter(_runtime.stream(line, _joke))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
flow_called = line(_joke)  # type: ignore[operator]  # pyright: ignore[reportCallIssue]
describe_function = describe(punchline)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

script_bare_value = scripted([_joke])  # type: ignore[list-item]  # pyright: ignore[reportArgumentType, reportCallIssue]
script_no_contract = respond(Plain())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
script_tool_no_contract = call_tool("t", Plain())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
always_yes_string = always_yes("yes")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
stand_in_value = stand_in(line, {"punchline": "a line"})  # type: ignore[dict-item]  # pyright: ignore[reportArgumentType]
stand_in_input = _runtime.run(stand_in(line, {}), "a joke")  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]

_durable = Durable(line, takes=Joke, runtime=_runtime, path="")
_from_topic = Durable(joke, takes=str, runtime=_runtime, path="")
durable_takes = Durable(line, takes=str, runtime=_runtime, path="")  # type: ignore[misc]  # pyright: ignore[reportArgumentType]
durable_no_contract = Durable(joke, takes=Plain, runtime=_runtime, path="")  # type: ignore[misc]  # pyright: ignore[reportArgumentType]
durable_function = Durable(punchline, takes=Joke, runtime=_runtime, path="")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
durable_input = _durable.start("a", "a joke")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
durable_input_not_as_named = _from_topic.start("a", 7)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
durable_output: Durable[Joke, Joke] = _durable  # type: ignore[assignment]  # pyright: ignore[reportAssignmentType]
temporal_takes = Temporal(line, takes=str, runtime=_runtime, server="", queue="")  # type: ignore[misc]  # pyright: ignore[reportArgumentType]

mcp_takes = flow_tool("t", "", line, _runtime, takes=str)  # type: ignore[misc]  # pyright: ignore[reportArgumentType]
mcp_function = flow_tool("t", "", punchline, _runtime)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
mcp_not_awaited = draft(Joke, "", tools=mcp_tools(Client("")))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
mcp_served_as_tool = draft(Joke, "", tools=[flow_tool("t", "", line, _runtime)])  # type: ignore[list-item]  # pyright: ignore[reportArgumentType]
