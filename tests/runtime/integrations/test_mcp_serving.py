"""A flow as an MCP tool, called by the SDK's own client."""

import asyncio
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field, SecretStr

from agentic import Either, Left, Options, Runtime, act, draft, identity, judge, yes_no
from agentic.errors import ContractError, FlowError, PreflightError
from agentic.integrations.mcp import flow_tool
from agentic.testing import always_yes, respond, scripted
from tests.runtime.integrations import mcp_servers

FLOWS = StdioServerParameters(command=sys.executable, args=[mcp_servers.__file__, "flows"])


def client_of(flow, runtime=None, *, mode="auto", **ends):
    tool = flow_tool("t", "A tool", flow, runtime or Runtime(), **ends)
    return Client(MCPServer("test", tools=[tool], log_level=None), mode=mode)


async def test_over_stdio_a_flow_answers_explains_bad_input_and_hides_its_failures():
    async with Client(FLOWS) as client:
        joke = (await client.list_tools()).tools[0]
        assert joke.input_schema["required"] == ["subject"]
        assert joke.input_schema["description"] == "What to joke about."
        assert list(joke.output_schema["properties"]) == ["punchline"]
        told = await asyncio.gather(*(client.call_tool("joke", {"subject": s}) for s in "abc"))
        assert [r.structured_content for r in told] == [{"punchline": f"about {s}"} for s in "abc"]
        rejected = await client.call_tool("joke", {"subject": "a", "count": 9})
        assert rejected.is_error
        assert "count: Input should be less than or equal to 3" in rejected.content[0].text
        failed = await client.call_tool("fail", {"input": "x"})
        assert failed.is_error
        assert [block.text for block in failed.content] == ["Error executing tool fail"]


class Size(Options):
    SMALL = "Fits a pocket"
    LARGE = "Needs a van"


@dataclass
class Tree:
    children: list["Tree"]


@dataclass
class Parcel:
    size: Size
    due: date
    price: Decimal
    span: tuple[int, str]


PARCEL = {"size": "LARGE", "due": "2027-01-02", "price": "1.10", "span": [1, "x"]}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize(
    ("form", "arguments", "structured"),
    [
        (str, {"input": "[1]"}, {"result": "[1]"}),
        (None, {}, {"result": None}),
        (Parcel, PARCEL, PARCEL),
        (dict[str, int], {"a": 1}, {"a": 1}),
        (Tree, {"children": [{"children": []}]}, {"children": [{"children": []}]}),
        (list[Tree], {"input": [{"children": []}]}, {"result": [{"children": []}]}),
        (
            Either[int, str],
            {"input": {"type": "Left", "value": 1}},
            {"result": {"type": "Left", "value": 1}},
        ),
    ],
)
async def test_any_type_travels_as_its_published_schemas_say(form, arguments, structured, mode):
    async with client_of(identity(form), mode=mode) as client:
        [listed] = (await client.list_tools()).tools
        result = await client.call_tool("t", arguments)
    assert result.structured_content == structured
    Draft202012Validator(listed.input_schema).validate(arguments)
    Draft202012Validator(listed.output_schema).validate(structured)


async def test_a_result_that_json_has_no_plain_form_for_fits_the_published_schema():
    async with Client(mcp_servers.awkward()) as client:
        schemas = {tool.name: tool.output_schema for tool in (await client.list_tools()).tools}
        for name, (_, _, expected) in mcp_servers.AWKWARD.items():
            result = await client.call_tool(name)  # The client validates it.
            assert result.structured_content == {"result": expected}
    fields = {name: schema["properties"]["result"] for name, schema in schemas.items()}
    formats = {name: field["format"] for name, field in fields.items() if "format" in field}
    assert formats == {"aware": "date-time", "day": "date"}
    assert fields["cents"]["description"] == "A multiple of 0.01."


async def test_a_drafts_input_type_is_named_and_text_is_given_as_text():
    runtime = Runtime(system_two=scripted([respond("Ha")]), system_one=always_yes(0.75))
    with pytest.raises(FlowError, match="pass `takes=`"):
        client_of(draft(str, "Joke"), runtime)
    async with client_of(draft(str, "Joke"), runtime, takes=str) as client:
        assert (await client.call_tool("t", {"input": "cats"})).content[0].text == "Ha"
        assert '"input"' in (await client.call_tool("t", {"topic": "cats"})).content[0].text
    async with client_of(judge(yes_no("Is it?")), runtime, takes=str) as client:
        assert (await client.call_tool("t", {"input": "x"})).structured_content["yes"] == 0.75


async def test_what_cant_be_served_is_refused_before_the_server_starts():
    with pytest.raises(FlowError, match="pass `gives=`"):
        client_of(identity(int).map(lambda n: n + 1))
    with pytest.raises(PreflightError, match="no provider for drafts"):
        client_of(draft(str, "Joke"), takes=str)
    with pytest.raises(ContractError):  # An exception's text is for the server alone.
        client_of(identity(int).catch(OSError))


async def test_secrets_and_excluded_fields_stay_on_the_server():
    class Account(BaseModel):
        name: str
        token: SecretStr
        margin: float = Field(exclude=True)

    def find(name: str) -> Account:
        return Account(name=name, token=SecretStr("swordfish"), margin=0.4)

    async with client_of(act(find)) as client:
        listing = await client.list_tools()
        result = await client.call_tool("t", {"input": "shop"})
    assert result.structured_content == {"name": "shop", "token": "**********"}
    assert "margin" not in listing.model_dump_json() + result.model_dump_json()


async def test_only_a_tool_error_is_passed_on_and_the_rest_is_logged(caplog):
    def step(kind: str) -> int:
        if kind == "meant":
            raise ToolError("the shop is closed")
        return Left("swordfish")

    async with client_of(act(step)) as client:
        assert (
            "the shop is closed"
            in (await client.call_tool("t", {"input": "meant"})).content[0].text
        )
        wrong_type = await client.call_tool("t", {"input": "other"})
    assert wrong_type.content[0].text == "Error executing tool t"
    assert "expected int" in caplog.text


async def test_a_call_that_the_client_cancels_stops_its_run():
    started, stopped = asyncio.Event(), asyncio.Event()

    async def wait(value: int) -> int:
        started.set()
        try:
            return await asyncio.Future()
        finally:
            stopped.set()

    async with client_of(act(wait), mode="legacy") as client:
        call = asyncio.create_task(client.call_tool("t", {"input": 1}))
        await started.wait()
        call.cancel()
        await asyncio.wait_for(stopped.wait(), 30)
