"""A tool's schema for a server that drops `$ref` and `const` before its model sees them."""

from dataclasses import replace

from agentic.contracts.json_schema import map_subschemas
from agentic.providers.dialect import Function
from agentic.providers.http.wire import Wire, encode

_MOST_NODES = 2000  # Types that share types can double at each level.


class _TooLarge(Exception):
    pass


def inlined(tool: Function) -> Function:
    """`tool` with its types written out. If they have no end, its description has the schema."""
    nodes = 0

    def expand(schema: Wire, inside: tuple[str, ...]) -> Wire:
        nonlocal nodes
        if (nodes := nodes + 1) > _MOST_NODES and inside:
            raise _TooLarge
        own = {keyword: value for keyword, value in schema.items() if keyword != "$defs"}
        if "const" in own:
            own["enum"] = [own.pop("const")]
        if (reference := own.pop("$ref", None)) is None:
            return map_subschemas(own, lambda inner: expand(inner, inside))
        if reference in ("#", *inside):
            raise _TooLarge
        target = tool.schema["$defs"][reference.rpartition("/")[2]]
        return expand(target, (*inside, reference)) | own

    try:
        return replace(tool, schema=expand(tool.schema, ()))
    except _TooLarge:
        schema = encode(tool.schema).decode()
        return replace(tool, description=f"{tool.description}\nIts arguments' schema: {schema}")
