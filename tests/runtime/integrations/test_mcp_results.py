"""What a model reads of a result that has both content and structured content."""

import json
from base64 import b64encode

import pytest
from mcp import Client, types
from mcp.server.mcpserver import MCPServer

from agentic import Document, Image, Runtime
from agentic.integrations.mcp import mcp_tools
from tests.runtime.integrations.mcp_servers import PNG, Line
from tests.runtime.integrations.mcp_support import record, serving

ENCODED = b64encode(PNG).decode()
PHOTO = types.ImageContent(data=ENCODED, mime_type="image/png")
ELSEWHERE = "[given in another part of this result]"
ESSAY = "Tides follow the moon, and so do the ferries. " * 5


async def read(server):
    async with Client(server) as client:
        [tool] = await mcp_tools(client)
        return list((await Runtime().run(tool.body, {})).content)


def answering(content, structured):
    blocks = [types.TextContent(text=part) if type(part) is str else part for part in content]
    result = types.CallToolResult(content=blocks, structured_content=structured)
    return serving({"t": record()}, result)


@pytest.mark.parametrize(
    ("texts", "structured"),
    [
        (["2 ferries"], {"times": ["9:00", "9:40"]}),
        ([""], {"pier": 4}),
        (['{"pier": 4}'], {"pier": 4, "late": True}),
        (['{"late": 1}'], {"late": True}),
        (["4"], {"piers": {"north": 4}}),
        (["4"], {"result": [4, 4]}),
        (["1", "2", "3"], {"result": [[1, 2], [3]]}),
    ],
)
async def test_data_that_the_text_lacks_follows_it(texts, structured):
    assert await read(answering(texts, structured)) == [*texts, json.dumps(structured)]


@pytest.mark.parametrize(
    ("texts", "structured"),
    [
        (['{\n "b": 2.0, "a": "\\u00e9"}'], {"a": "é", "b": 2}),
        (["Found it.", '{"pier": 4}'], {"pier": 4}),
        (['Found [1]:\n```json\n{"pier": 4}\n```'], {"pier": 4}),
        (["[1, 2]"], {"piers": [1, 2]}),
        (["hello"], {"greeting": "hello"}),
        ([f"notes.txt:\n{ESSAY}"], {"content": ESSAY}),
        (["Done."], {}),
    ],
)
async def test_data_that_the_text_repeats_is_given_once(texts, structured):
    assert await read(answering(texts, structured)) == texts


@pytest.mark.parametrize(
    "value",
    ["text", "", "12", 12, 1.5, True, ["a", "a"], [Line(item="a"), Line(item="b")], {"a": 1}],
)
async def test_what_the_sdks_server_returns_is_given_once(value):
    def give():
        return value

    give.__annotations__["return"] = list[type(value[0])] if type(value) is list else type(value)
    server = MCPServer("test", log_level=None)
    server.add_tool(give)
    assert len(await read(server)) == (len(value) if type(value) is list else 1)


async def test_a_long_text_is_not_repeated_among_other_data():
    _, data = await read(answering([ESSAY], {"body": ESSAY, "words": 45}))
    assert json.loads(data) == {"body": ELSEWHERE, "words": 45}


@pytest.mark.parametrize(
    "structured",
    [
        {"content": [PHOTO.model_dump(by_alias=True, exclude_none=True)]},
        {"picture": ENCODED, "kind": "image/png"},
        {"url": f"data:image/png;base64,{ENCODED}"},
    ],
)
async def test_an_image_that_the_data_repeats_comes_alone(structured):
    assert await read(answering([PHOTO], structured)) == [Image.from_bytes(PNG)]


@pytest.mark.parametrize("as_block", [True, False])
async def test_the_data_around_an_image_is_kept_and_the_image_is_never_text(as_block):
    content = await read(answering([PHOTO] * as_block, {"png": ENCODED, "width": 16}))
    data = json.dumps({"png": ELSEWHERE, "width": 16})
    assert content == [Image.from_bytes(PNG), data][:: 1 if as_block else -1]


async def test_an_image_is_also_taken_out_of_the_text_that_spells_out_the_data():
    data = {"png": ENCODED, "width": 16}
    text, image = await read(answering([json.dumps(data), PHOTO], data))
    assert (json.loads(text), image) == (data | {"png": ELSEWHERE}, Image.from_bytes(PNG))


async def test_a_pdf_in_the_data_is_a_document_and_other_base64_stays():
    pdf, key = b"%PDF-1.7" + bytes(300), b64encode(bytes(300)).decode()
    data, document = await read(answering([], {"pdf": b64encode(pdf).decode(), "key": key}))
    assert json.loads(data) == {"pdf": ELSEWHERE, "key": key}
    assert document == Document.from_bytes(pdf, name="document.pdf")
