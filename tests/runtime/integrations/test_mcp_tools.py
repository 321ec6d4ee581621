"""An MCP server's tools in a draft, against the SDK's own servers and client."""

import json
import random
import sys
from base64 import b64encode

import pytest
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.server import Server as LowLevelServer

from agentic import Document, Image, Runtime, describe, draft, wait_for
from agentic.contracts import plain_of
from agentic.durable import Durable, Finished, Waiting
from agentic.errors import ConfigError, ContractError, ToolServerError
from agentic.integrations.mcp import McpResult, mcp_tools
from agentic.providers import Anthropic, OpenAI
from agentic.testing import call_tool, invented, raw, respond, scripted
from tests.runtime.integrations import mcp_servers
from tests.runtime.integrations.mcp_servers import PNG
from tests.runtime.integrations.mcp_support import NUMBER, TEXT, record, results_of, serving
from tests.runtime.providers.rules import check_anthropic_schema, check_openai_schema
from tests.runtime.providers.server import Call, Say, Server

SHOP = StdioServerParameters(command=sys.executable, args=[mcp_servers.__file__, "shop"])


async def test_a_stdio_servers_tools_run_and_report_and_its_death_is_an_error():
    async with Client(SHOP) as client:
        tools = await mcp_tools(client)
        assert "shop_order" in str(describe(draft(str, "Go", tools=tools)))
        ordered, too_few, refused, photo = await results_of(
            tools,
            call_tool("shop_order", {"lines": [{"item": "mug"}]}),
            call_tool("shop_order", {"lines": [{"item": "mug", "copies": 0}]}),
            call_tool("refund", {"number": 7}),
            call_tool("photo", {}),
        )
        assert ordered.content.data["content"] == ["[('mug', 1)] slow None"]
        assert too_few.failed
        assert "lines[0].copies: is less than the minimum of 1" in too_few.text
        assert refused.content.data["is_error"]
        assert "order 7 has been refunded already" in refused.text
        assert photo.content.media == (Image.from_bytes(PNG),)

        for provider in Anthropic, OpenAI:
            with Server(Call("photo", {}), Say({"value": "a mug"})) as http:
                async with Runtime(
                    system_two=provider(base_url=http.url, api_key="any")
                ) as runtime:
                    assert await runtime.run(draft(str, "Go", tools=tools), None) == "a mug"
            assert b64encode(PNG).decode() in json.dumps(http.requests[-1].body)

        with pytest.raises(ToolServerError, match=r"crash.*ConnectionClosed"):
            await results_of(tools, call_tool("crash", {}))


TREE = record(["name"], name=TEXT, children={"type": "array", "items": {"$ref": "#/$defs/Tree"}})
CASH = record(["how"], how={"const": "cash"})
CARD = record(["how", "last4"], how={"const": "card"}, last4=TEXT)

# Each is a schema, what the model writes, and what the server must get.
ARGUMENTS = {
    "no arguments": ({"type": "object"}, {}, {}),
    "optional left out": (record(["a"], a=TEXT, b=NUMBER), {"a": "x", "b": None}, {"a": "x"}),
    "false and zero are kept": (
        record(a={"type": "boolean"}, b=NUMBER),
        {"a": False, "b": 0},
        {"a": False, "b": 0},
    ),
    "required null": (record(["a"], a={"type": ["string", "null"]}), {"a": None}, {"a": None}),
    "null apart from absent": (
        record(a={"type": ["string", "null"]}, b={"anyOf": [TEXT, {"type": "null"}]}),
        {"a": {"value": None}, "b": None},
        {"a": None},
    ),
    "null as the default": (
        record(a={"anyOf": [TEXT, {"type": "null"}], "default": None}),
        {"a": "x"},
        {"a": "x"},
    ),
    "whole numbers stay exact": (
        record(["a", "b"], a={"type": "number"}, b={"type": "number"}),
        {"a": 2**60 + 1, "b": 0.5},
        {"a": 2**60 + 1, "b": 0.5},
    ),
    "mixed enum": (record(["a"], a={"enum": ["x", 1, 1.5, None]}), {"a": 1}, {"a": 1}),
    "scalar union": (record(["a"], a={"type": ["integer", "string"]}), {"a": "7"}, {"a": "7"}),
    "one or many": (
        record(["a"], a={"anyOf": [TEXT, {"type": "array", "items": TEXT}]}),
        {"a": ["x"]},
        {"a": ["x"]},
    ),
    "map": (
        record(["a"], a={"type": "object", "additionalProperties": NUMBER}),
        {"a": [{"key": "k", "value": 1}]},
        {"a": {"k": 1}},
    ),
    "free-form object": (
        record(["a"], a={"type": "object"}),
        {"a": '{"k":[1]}'},
        {"a": {"k": [1]}},
    ),
    "anything": (record(["a"], a={}, b=True), {"a": '"x"', "b": "null"}, {"a": "x", "b": None}),
    "text or object": (
        record(["a"], a={"anyOf": [TEXT, {"type": "object"}]}),
        {"a": '"{}"'},
        {"a": "{}"},
    ),
    "tuple": (
        record(["a"], a={"type": "array", "prefixItems": [NUMBER, TEXT]}),
        {"a": '[1,"x"]'},
        {"a": [1, "x"]},
    ),
    "open record": (
        record(["a"], a=TEXT) | {"additionalProperties": NUMBER},
        {"a": "x", "other_properties": [{"key": "k", "value": 1}]},
        {"a": "x", "k": 1},
    ),
    "required but undeclared": (record(["a"]), {"a": "1"}, {"a": 1}),
    "discriminated union": (
        record(["pay"], pay={"oneOf": [CASH, CARD]}),
        {"pay": {"how": "card", "last4": "1234"}},
        {"pay": {"how": "card", "last4": "1234"}},
    ),
    "union with no tag": (
        record(["by"], by={"anyOf": [record(["id"], id=NUMBER), record(["name"], name=TEXT)]}),
        {"by": {"type": "Object2", "name": "x"}},
        {"by": {"name": "x"}},
    ),
    "union at the root": (
        {"type": "object", "oneOf": [CASH, CARD]},
        {"value": {"how": "cash"}},
        {"how": "cash"},
    ),
    "one of two fields": (
        record(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"a": None, "b": "x"},
        {"b": "x"},
    ),
    "allOf": (
        {"type": "object", "allOf": [record(["a"], a=TEXT), record(["b"], b=NUMBER)]},
        {"a": "x", "b": 1},
        {"a": "x", "b": 1},
    ),
    "recursion": (
        record(["tree"], tree={"$ref": "#/$defs/Tree"}) | {"$defs": {"Tree": TREE}},
        {"tree": {"name": "a", "children": '[{"name":"b"}]'}},
        {"tree": {"name": "a", "children": [{"name": "b"}]}},
    ),
    "recursion through the root": (
        record(next={"$ref": "#"}),
        {"next": '{"next":{}}'},
        {"next": {"next": {}}},
    ),
    "draft 7 with a reference to a sibling": (
        record(["b"], a=CARD, b={"$ref": "#/properties/a"})
        | {"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": False},
        {"a": None, "b": {"how": "card", "last4": "1"}},
        {"b": {"how": "card", "last4": "1"}},
    ),
    "odd argument names": (
        record(["$top", "from", "_id"], **{"$top": NUMBER, "from": TEXT, "_id": TEXT}),
        {"_top": 1, "from": "x", "_id": "y"},
        {"$top": 1, "from": "x", "_id": "y"},
    ),
    "a pattern that Python can't read": (
        record(["a"], a=TEXT | {"pattern": r"^\p{L}+$"}),
        {"a": "é"},
        {"a": "é"},
    ),
    "a forbidden field": (record(a=False, b=TEXT), {"b": "x"}, {"b": "x"}),
}


@pytest.mark.parametrize(("schema", "written", "sent"), ARGUMENTS.values(), ids=ARGUMENTS)
async def test_any_schema_becomes_strict_and_the_server_gets_its_own_form(schema, written, sent):
    server = serving({"t": schema})
    async with Client(server) as client:
        [tool] = await mcp_tools(client)
        [result] = await results_of([tool], call_tool("t", raw(json.dumps(written))))
    assert not result.failed, result.text
    assert json.dumps(server.calls, sort_keys=True) == json.dumps([("t", sent)], sort_keys=True)
    strict = tool.spec.takes.schema
    Draft202012Validator(strict).validate(written)
    check_openai_schema(strict)
    check_anthropic_schema(strict)


OPEN = {"type": "object"}
FREE_FORM = {
    "required keys": OPEN | {"additionalProperties": {"type": "object", "required": ["id"]}},
    "many keys": OPEN | {"minProperties": 12},
    "one key": OPEN | {"maxProperties": 1},
    "named keys": OPEN | {"propertyNames": {"pattern": "^x-[0-9]+$"}},
    "keys by pattern": OPEN | {"patternProperties": {"^n_": NUMBER}, "additionalProperties": False},
    "objects": {"type": "array", "items": OPEN, "minItems": 5},
    "old tuple": {"type": "array", "items": [NUMBER, {"type": "boolean"}]},
    "open tuple": {"type": "array", "prefixItems": [TEXT], "items": NUMBER, "minItems": 3},
    "contains": {"type": "array", "contains": {"const": 7}},
    "no types": {"prefixItems": [{"properties": {"n": NUMBER}, "required": ["n", "m"]}]}
    | {"type": "array"},
    "parts": {
        "type": "array",
        "prefixItems": [{"allOf": [record("a", a=TEXT), record("b", b=NUMBER)]}],
    },
    "reference": {"type": "array", "prefixItems": [{"$ref": "#/definitions/Card"}]},
    "forbidden field": {"type": "array", "prefixItems": [record(a=False, b=TEXT)]},
    "not text": {"not": TEXT},
    "object constant": {"enum": [{"a": 1}, [2]]},
    "cents": {"type": "number", "multipleOf": 0.01, "minimum": 19.9, "maximum": 20},
}
INVENTED = {name: schema for name, (schema, _, _) in ARGUMENTS.items()} | {
    name: record("a", a=field) | {"definitions": {"Card": CARD}}
    for name, field in FREE_FORM.items()
}


@pytest.mark.parametrize("schema", INVENTED.values(), ids=INVENTED)
async def test_invented_makes_up_arguments_for_any_schema(schema):
    server = serving({"t": schema})
    async with Client(server) as client:
        flow = draft(str, "Go", tools=await mcp_tools(client))
        for seed in range(3):
            await Runtime(system_two=invented(seed)).run(flow, None)
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    ("field", "value", "stated", "complaint"),
    [
        (TEXT | {"pattern": "^a"}, "b" * 999, "^a", "a: does not match '^a'"),
        (NUMBER | {"maximum": 5, "default": 2}, 6, "At most 5.\nDefault: 2.", "a: is greater"),
        ({"type": "array", "items": TEXT, "uniqueItems": True}, ["x"] * 2, "unique", "non-unique"),
        (TEXT | {"not": {"const": "root"}}, "root", '"not"', "a: should not be valid"),
        ({"type": "object"}, "[1]", "JSON", "a: is not of type 'object'"),
        ({"type": "object"}, "{oops", "JSON", "a: this string should hold JSON"),
    ],
)
async def test_a_rule_is_stated_to_the_model_and_checked_before_the_call(
    field, value, stated, complaint
):
    server = serving({"t": record(["a"], a=field | {"description": "Mine."})})
    async with Client(server) as client:
        [tool] = await mcp_tools(client)
        [result] = await results_of([tool], call_tool("t", {"a": value}))
    about = tool.spec.takes.schema["properties"]["a"]["description"]
    assert about.startswith("Mine.")
    assert stated in about
    assert complaint in result.text
    assert server.calls == []


async def test_a_recursive_part_has_its_schema_in_the_tools_description():
    async with Client(serving({"t": ARGUMENTS["recursion"][0]})) as client:
        [tool] = await mcp_tools(client)
    assert json.loads(tool.spec.description.partition("`$ref`: ")[2]) == {"#/$defs/Tree": TREE}


async def test_unusable_tools_are_refused_by_name_and_field_and_only_leaves_them_out():
    schemas = {
        "fine": record(),
        "outside": record(a=record(b={"$ref": "other.json"})),
        "invalid": record(a={"type": "text"}),
        "impossible": record(["a"], a=False),
        "huge": record(**{f"f{n}": TEXT for n in range(5001)}),
    }
    async with Client(serving(schemas)) as client:
        with pytest.raises(ContractError) as refusal:
            await mcp_tools(client)
        assert [tool.spec.name for tool in await mcp_tools(client, only=["fine"])] == ["fine"]
        with pytest.raises(ConfigError, match=r"no tool 'fnie'.*'fine'"):
            await mcp_tools(client, only=["fnie"])
    _, outside, invalid, impossible, huge = str(refusal.value).splitlines()
    assert outside.startswith("- 'outside': arguments.a.b: it refers to 'other.json'")
    assert invalid.startswith("- 'invalid': arguments.a.type: this is not valid JSON Schema")
    assert impossible.startswith("- 'impossible': arguments.a: it is required")
    assert "more than 5,000 values" in huge


async def test_a_definition_that_is_used_twice_at_every_level_is_read_once():
    below = [TEXT, *({"$ref": f"#/$defs/{n}"} for n in range(14))]
    levels = {str(n): record("ab", a=below[n], b=below[n]) for n in range(14)}
    async with Client(serving({"t": record(a=below[-1]) | {"$defs": levels}})) as client:
        [tool] = await mcp_tools(client)
    assert len(json.dumps(tool.spec.takes.schema)) < 20_000


async def test_every_page_is_listed_and_every_name_leads_to_its_own_tool():
    names = ["a.b", "a_b", "a/b", "x" * 100, "x" * 101, "検索", "天気"]
    server = serving(dict.fromkeys(names, record()), page=2)
    async with Client(server) as client:
        tools = await mcp_tools(client, prefix="s_")
        await results_of(tools, *(call_tool(tool.spec.name, {}) for tool in tools))
    assert tools[1].spec.name == "s_a_b"
    assert [name for name, _ in server.calls] == names


@pytest.mark.parametrize(
    "pages",
    [
        {None: ("a", ""), "": ("b", "2"), "2": ("c", None)},
        {None: ("", ""), "": ("", "2"), "2": ("abc", None)},
        {None: ("abc", ""), "": ("abc", "")},
        {None: ("ab", "2"), "2": ("c", ""), "": ("ab", "2")},
        {None: ("abc", "")},
    ],
    ids=["goes on", "after an empty page", "one page again", "all pages again", "is refused"],
)
async def test_an_empty_cursor_is_followed_until_the_server_shows_that_it_meant_the_end(pages):
    async def list_tools(context, params):
        if (cursor := params and params.cursor) not in pages:
            raise MCPError(types.INVALID_PARAMS, "bad cursor")
        names, more = pages[cursor]
        tools = [types.Tool(name=name, input_schema=record()) for name in names]
        return types.ListToolsResult(tools=tools, next_cursor=more)

    async with Client(LowLevelServer("pages", on_list_tools=list_tools)) as client:
        assert [tool.spec.name for tool in await mcp_tools(client)] == ["a", "b", "c"]


async def test_a_list_of_tools_that_never_ends_is_an_error():
    async with Client(serving({"t": record()}, page=0)) as client:
        with pytest.raises(ToolServerError, match="1000 pages"):
            await mcp_tools(client)


async def test_every_kind_of_content_reaches_the_model_or_is_said_to_be_left_out():
    def blob(data, media_type):
        contents = {"uri": "file:///a", "blob": b64encode(data).decode(), "mime_type": media_type}
        return types.EmbeddedResource(resource=types.BlobResourceContents(**contents))

    content = [
        types.ImageContent(data=b64encode(PNG).decode(), mime_type="image/jpg"),
        blob(b"%PDF-1.7", "application/pdf"),
        blob("é".encode(), "text/plain; charset=utf-8"),
        types.EmbeddedResource(resource=types.TextResourceContents(uri="file:///b", text="hi")),
        types.ResourceLink(name="c", uri="file:///c"),
        types.ImageContent(data=b64encode(b"<svg/>").decode(), mime_type="image/svg+xml"),
        types.AudioContent(data="AAAA", mime_type="audio/wav"),
    ]
    answer = types.CallToolResult(content=content, structured_content={"n": 1})
    async with Client(serving({"t": record()}, answer)) as client:
        [tool] = await mcp_tools(client)
        result = await Runtime().run(tool.body, {})
    image, pdf, *texts, drawing, sound, data = result.content
    assert (image.media_type, pdf) == ("image/png", Document.from_bytes(b"%PDF-1.7", name="a"))
    assert texts == ["file:///a:\né", "file:///b:\nhi", "A link to c: file:///c"]
    assert "image/svg+xml) is left out" in drawing
    assert "audio/wav) is left out" in sound
    assert data == '{"n": 1}'
    assert plain_of(McpResult).load(plain_of(McpResult).dump(result, reveal=True)) == result


async def test_a_protocol_error_goes_to_the_model_only_if_it_is_about_the_arguments():
    async with Client(
        serving({"t": record()}, MCPError(types.INVALID_PARAMS, "no such"))
    ) as client:
        [result] = await results_of(await mcp_tools(client), call_tool("t", {}))
        assert result.content.data["is_error"]
        assert result.content.data["content"] == ["no such"]
    async with Client(serving({"t": record()}, MCPError(types.INTERNAL_ERROR, "broken"))) as client:
        tools = await mcp_tools(client)
        with pytest.raises(ToolServerError, match="broken"):
            await results_of(tools, call_tool("t", {}))
    with pytest.raises(ToolServerError, match="inside `async with Client"):
        await results_of(tools, call_tool("t", {}))


def random_schema(chance, depth):
    def inner():
        return random_schema(chance, depth - 1)

    def fields():
        names = chance.sample(
            ["a", "type", "value", "$b", "other_properties"], chance.randint(0, 3)
        )
        return record(names[: chance.randint(0, 3)], **{name: inner() for name in names})

    leaves = [TEXT, NUMBER, {"type": "number"}, {"type": "null"}, {}, {"enum": ["x", 2, None]}]
    makers = [
        fields,
        lambda: fields() | {"additionalProperties": chance.choice([True, False, inner()])},
        lambda: fields() | {"type": ["object", "null"]},
        lambda: {"type": "array", "items": inner()},
        lambda: {"anyOf": [inner() for _ in range(chance.randint(1, 3))]},
        lambda: {"allOf": [inner()], "description": "Words."},
    ]
    return chance.choice(makers)() if depth and chance.random() < 0.8 else chance.choice(leaves)


def random_value(chance, schema, root):
    if "$ref" in schema:
        return random_value(chance, root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return random_value(chance, chance.choice(schema["anyOf"]), root)
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if schema["type"] == "object":
        return {k: random_value(chance, v, root) for k, v in schema["properties"].items()}
    if schema["type"] == "array":
        return [random_value(chance, schema["items"], root)]
    return {"string": "{}", "integer": 3, "number": 1.5, "null": None}[schema["type"]]


async def test_whatever_fits_the_strict_form_of_a_random_schema_decodes_to_fit_the_original():
    chance = random.Random(0)
    schemas = {f"t{n}": record(["x"], x=random_schema(chance, 3)) for n in range(60)}
    async with Client(serving(schemas)) as client:
        tools = await mcp_tools(client)
    for tool, schema in zip(tools, schemas.values(), strict=True):
        takes = tool.spec.takes
        check_openai_schema(takes.schema)
        check_anthropic_schema(takes.schema)
        if "string of JSON that fits" not in json.dumps(takes.schema):
            for _ in range(5):
                written = json.dumps(random_value(chance, takes.schema, takes.schema))
                Draft202012Validator(schema).validate(takes.decode(written))


async def test_a_durable_run_resumes_without_calling_the_tool_again(tmp_path):
    image = types.ImageContent(data=b64encode(PNG).decode(), mime_type="image/png")
    answer = types.CallToolResult(content=[types.TextContent(text="paid"), image])
    server = serving({"pay": record(["cents"], cents=NUMBER)}, answer)
    model = scripted([call_tool("pay", {"cents": 5}), respond("Paid.")])
    async with Client(server) as client:
        flow = draft(str, "Pay", tools=await mcp_tools(client)) >> wait_for(bool, "All well?")
        runs = Durable(flow, takes=str, runtime=Runtime(system_two=model), path=tmp_path / "db")
        waiting = await runs.start("order", "Five cents")
        assert isinstance(waiting, Waiting)
        finished = await runs.answer("order", waiting.waits[0].id, True)
    assert isinstance(finished, Finished)
    assert server.calls == [("pay", {"cents": 5})]
