"""Tools whose schemas follow an older draft of JSON Schema, or OpenAPI."""

import json

import pytest
from mcp import Client

from agentic.integrations.mcp import mcp_tools
from agentic.testing import call_tool, raw
from tests.runtime.integrations.mcp_support import NUMBER, TEXT, record, results_of, serving

DRAFTS = [
    {},
    *({"$schema": f"http://json-schema.org/draft-0{n}/schema#"} for n in (3, 4, 7)),
    {"$schema": "https://json-schema.org/draft/2020-12/schema"},
]
SHARED = {
    "definitions": {"Size": NUMBER | {"maximum": 9, "exclusiveMaximum": True}},
    "components": {"schemas": {"Name": TEXT | {"nullable": True}}},
}
REAL = {"type": "number"}

# Each is a field, a value that is delivered, and one that goes back to the model.
FIELDS = {
    "cents": (REAL | {"multipleOf": 0.01}, 4.35, 4.355),
    "tenths": (REAL | {"multipleOf": 0.1}, 0.3, 0.35),
    "a huge multiple": (REAL | {"multipleOf": 0.5}, 10**30, 0.2),
    "divisibleBy": (REAL | {"divisibleBy": 0.05}, 1.15, 1.16),
    "exclusive": (NUMBER | {"minimum": 3, "exclusiveMinimum": True}, 4, 3),
    "not exclusive": (NUMBER | {"maximum": 3, "exclusiveMaximum": False}, 3, 4),
    "exclusive by number": (NUMBER | {"exclusiveMinimum": 3}, 4, 3),
    "in a definition": ({"$ref": "#/definitions/Size"}, 8, 9),
    "in a component": ({"$ref": "#/components/schemas/Name"}, None, 1),
    "its own draft": (REAL | {"multipleOf": 0.01} | DRAFTS[3], 19.99, 0.001),
    "nullable": (TEXT | {"nullable": True}, None, 1),
    "x-nullable": (TEXT | {"x-nullable": True}, None, 1),
    "not nullable": (TEXT | {"nullable": False}, "x", None),
    "nullable enum": (TEXT | {"enum": ["x"], "nullable": True}, None, "y"),
    "nullable reference": ({"allOf": [{"$ref": "#/definitions/Size"}], "nullable": True}, None, 9),
    "required on the field": (record(b=TEXT | {"required": True}), {"b": "x"}, {"b": None}),
    "required twice": (record("bb", b=TEXT), {"b": "x"}, {"b": None}),
    "nulls for keywords": (record(b=TEXT | {"enum": None}) | {"required": None}, {"b": "x"}, 1),
    "named examples": (TEXT | {"examples": {"one": {"value": "x"}}, "description": None}, "x", 1),
    "a file": ({"type": "file"}, "x", 1),
    "extends": (
        record("b", b=TEXT) | {"extends": record("c", c=TEXT)},
        {"b": "", "c": ""},
        {"b": ""},
    ),
    "fields named as keywords": (
        record(["nullable", "required"], nullable=TEXT, required=NUMBER),
        {"nullable": "x", "required": 1},
        None,
    ),
}
AS_TEXT = {
    "a tuple": ({"type": "array", "items": [NUMBER, TEXT]}, [1, "x"], ["x", 1]),
    "any": ({"type": "any", "not": TEXT}, [1], "x"),
    "a discriminator": (
        {"oneOf": [{"type": "object"}, record(b=TEXT)], "discriminator": {"propertyName": "b"}},
        {"b": "x"},
        1,
    ),
}


@pytest.mark.parametrize("name", FIELDS | AS_TEXT)
async def test_a_valid_call_is_delivered_and_an_invalid_one_is_not_whatever_draft_is_named(name):
    field, good, bad = (FIELDS | AS_TEXT)[name]
    schemas = {f"t{n}": record("a", a=field) | SHARED | draft for n, draft in enumerate(DRAFTS)}
    written = [json.dumps(value) if name in AS_TEXT else value for value in (good, bad)]
    server = serving(schemas)
    async with Client(server) as client:
        calls = [call_tool(t, raw(json.dumps({"a": a}))) for t in schemas for a in written]
        for tool in await mcp_tools(client):
            await results_of([tool], calls.pop(0), calls.pop(0))
    assert server.calls == [(tool, {"a": good}) for tool in schemas]


async def test_the_model_is_told_that_an_older_bound_is_exclusive():
    async with Client(serving({"t": record("a", a=FIELDS["exclusive"][0])})) as client:
        [tool] = await mcp_tools(client)
    assert tool.spec.takes.schema["properties"]["a"]["description"] == "Greater than 3."


async def test_an_optional_field_that_is_nullable_can_be_set_cleared_or_left_out():
    server = serving({"t": record(a=TEXT | {"nullable": True})})
    written = [{"value": "x"}, {"value": None}, None]
    async with Client(server) as client:
        calls = [call_tool("t", raw(json.dumps({"a": a}))) for a in written]
        await results_of(await mcp_tools(client), *calls)
    assert [sent for _, sent in server.calls] == [{"a": "x"}, {"a": None}, {}]


async def test_a_run_of_the_first_release_knows_a_nullable_field_as_it_was_offered_then():
    schemas = {"nullable": record(a=TEXT | {"nullable": True}), "plain": record(a=TEXT)}
    async with Client(serving(schemas)) as client:
        nullable, plain = (tool.spec.takes for tool in await mcp_tools(client))
    assert nullable.released_schema == plain.schema != nullable.schema
    assert nullable.lenient.decode('{"a": "x"}') == {"a": "x"}
