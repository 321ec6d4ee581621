import asyncio
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, field_validator

from agentic import Limits, Runtime, act, arr, draft, each, judge, tool, yes_no
from agentic.errors import ContractError, OutputRejected, Refused, TooManyTurns, Truncated
from agentic.testing import always_yes, call_tool, raw, respond, scripted


class Count(BaseModel):
    copies: int

    @field_validator("copies")
    @classmethod
    def is_even(cls, copies):
        if copies % 2:
            raise ValueError("copies come in pairs")
        return copies


@dataclass
class Query:
    """A look-up in the order book."""

    order_id: Annotated[int, Field(ge=1)]


def lookup_tool(log):
    async def look_up(query):
        log.append(query)
        return f"order {query.order_id}"

    return tool("order", "Find an order", Query, act(look_up))


async def test_the_model_reads_the_instruction_the_input_and_its_descriptions():
    model = scripted([respond("a"), respond("b")])
    runtime = Runtime(system_two=model)
    await runtime.run(draft(str, "Sum up"), Query(7))
    await runtime.run(draft(str, "Sum up"), None)
    with_input, without = (request.prompt for request in model.requests)
    for part in "Sum up", '"order_id":7', "A look-up in the order book.":
        assert part in with_input
    assert without == "Sum up"


async def test_a_failed_validator_is_explained_to_the_model():
    model = scripted([respond(raw('{"copies": 1}')), respond(Count(copies=2))])
    assert await Runtime(system_two=model).run(draft(Count, ""), None) == Count(copies=2)
    told = model.requests[1].history[0].rejection
    assert "copies" in told and "come in pairs" in told


async def test_an_output_that_never_passes_names_the_step_field_rule_and_attempts():
    model = scripted(lambda _: respond(raw('{"copies": 1}')))
    with pytest.raises(OutputRejected, match=r"(?s)^stock: .*5 attempts.*copies.*come in pairs"):
        await Runtime(system_two=model).run(draft(Count, "").named("stock"), None)
    assert len(model.requests) == 5


async def test_only_rejections_in_a_row_count():
    bad, call = respond(raw("{")), call_tool("order", Query(1))
    model = scripted([bad, call, bad, call, bad, respond("done")])
    runtime = Runtime(system_two=model, limits=Limits(rejections=2))
    assert await runtime.run(draft(str, "", tools=[lookup_tool([])]), None) == "done"


@pytest.mark.parametrize("error", [Truncated, Refused])
async def test_a_cut_off_reply_and_a_refusal_are_not_retried_as_bad_json(error):
    model = scripted([error("no"), respond("unused")])
    with pytest.raises(error, match=r"^title: no"):
        await Runtime(system_two=model).run(draft(str, "").named("title"), None)
    assert len(model.requests) == 1


async def test_broken_arguments_go_back_to_the_model_and_the_tool_runs_once():
    log = []
    broken = call_tool("order", raw('{"order_id": 7'))
    model = scripted([broken, call_tool("order", Query(7)), respond("done")])
    await Runtime(system_two=model).run(draft(str, "", tools=[lookup_tool(log)]), None)
    assert log == [Query(7)]
    assert "JSON" in model.requests[1].history[0].results[0].text


async def test_every_call_of_a_turn_gets_its_own_result_in_one_exchange():
    calls = (
        call_tool("order", Query(7))
        + call_tool("order", raw('{"order_id": 0}'))
        + call_tool("teleport", None)
    )
    model = scripted([calls, respond("done")])
    await Runtime(system_two=model).run(draft(str, "", tools=[lookup_tool([])]), None)
    (exchange,) = model.requests[1].history
    good, bad, unknown = exchange.results
    assert tuple(result.call for result in exchange.results) == exchange.turn.calls
    assert (good.failed, good.text) == (False, '"order 7"')
    assert bad.failed and "order_id" in bad.text
    assert unknown.failed and "no tool 'teleport'. Tools: order" in unknown.text


async def test_a_turns_calls_run_side_by_side():
    both = asyncio.Barrier(2)
    meet = tool("meet", "", int, act(lambda _: both.wait()))
    model = scripted([call_tool("meet", 1) + call_tool("meet", 2), respond("met")])
    assert await Runtime(system_two=model).run(draft(str, "", tools=[meet]), None) == "met"


async def test_a_failure_inside_a_tool_escapes_even_if_it_is_a_value_error():
    flow = draft(str, "", tools=[tool("parse", "", str, arr(int))]).named("agent")
    with pytest.raises(ValueError, match="invalid literal") as caught:
        await Runtime(system_two=scripted([call_tool("parse", "x")])).run(flow, None)
    assert caught.value.__notes__ == ["in step agent > parse > arr int [turn 0, call 0]"]


async def test_a_draft_inside_a_tool_has_its_own_conversation():
    helper = tool("helper", "", str, draft(int, "Count"))
    model = scripted([call_tool("helper", "abc"), respond(3), respond("three")])
    runtime = Runtime(system_two=model, limits=Limits(concurrency=1))
    assert await runtime.run(draft(str, "Lead", tools=[helper]), None) == "three"
    _, inner, outer = model.requests
    assert (inner.brief.instruction, inner.input.data, inner.history) == ("Count", "abc", ())
    assert [result.text for result in outer.history[0].results] == ["3"]


async def test_a_judgement_can_be_a_tools_output():
    vet = tool("vet", "", str, judge(yes_no("Sound?")))
    model = scripted([call_tool("vet", "a source"), respond("done")])
    await Runtime(system_one=always_yes(0.75), system_two=model).run(
        draft(str, "", tools=[vet]), None
    )
    assert "0.75" in model.requests[1].history[0].results[0].text


async def test_a_model_that_calls_a_tool_for_ever_is_stopped():
    log, model = [], scripted(lambda _: call_tool("order", Query(1)))
    flow = draft(str, "", tools=[lookup_tool(log)]).named("agent")
    with pytest.raises(TooManyTurns, match=r"^agent: no result in 50 turns.*'order'"):
        await Runtime(system_two=model).run(flow, None)
    assert (len(model.requests), len(log)) == (50, 49)


async def test_none_lifts_the_turn_limit():
    model = scripted([call_tool("order", Query(1))] * 60 + [respond("done")])
    runtime = Runtime(system_two=model, limits=Limits(turns=None))
    assert await runtime.run(draft(str, "", tools=[lookup_tool([])]), None) == "done"


async def test_model_calls_in_flight_are_limited_across_the_whole_run():
    now = peak = 0

    async def slowly(_):
        nonlocal now, peak
        now += 1
        peak = max(peak, now)
        await asyncio.sleep(0.001)
        now -= 1
        return respond("x")

    await Runtime(system_two=scripted(slowly)).run(each(each(draft(str, ""))), [[1] * 20] * 20)
    assert peak == 64


async def test_an_input_with_no_contract_fails_before_the_call():
    model = scripted([])
    with pytest.raises(ContractError, match=r"^sum up: .*object"):
        await Runtime(system_two=model).run(draft(str, "").named("sum up"), object())
    assert model.requests == []
