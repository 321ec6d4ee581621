"""The strict schemas that each API documents, written apart from the library's own trimming."""

import re

STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum"}
COMMON = STRUCTURE | {"const", "$ref", "$defs", "description", "title", "format", "pattern"}
NUMBERS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
LENGTHS = {"minLength", "maxLength", "minItems", "maxItems"}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


class Violation(Exception):
    """The request breaks a rule of its API."""


def require(holds, rule):
    if not holds:
        raise Violation(rule)


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for node in [*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from nodes(node)


def check_anthropic_schema(schema):
    for node in _strict_nodes(schema, COMMON | {"default", "minItems"}, FORMATS | {"uri"}):
        require(node.get("minItems", 0) <= 1, "schema: minItems is 0 or 1")
        require(not re.search(r"\\[1-9bB]", node.get("pattern", "")), "schema: unsupported regex")
        require("anyOf" not in node or not {"type", "properties"} & set(node), "schema: anyOf+type")
        require("enum" not in node or not isinstance(node.get("type"), list), "schema: enum types")
    _check_acyclic(schema, schema, ())


def check_openai_schema(schema):
    for node in _strict_nodes(schema, COMMON | NUMBERS | LENGTHS, FORMATS):
        require("$ref" not in node or len(node) == 1, "schema: $ref has siblings")
        literals = [*node.get("enum", ()), node.get("const"), *node.get("properties", ())]
        require(not re.search('["\n]', "".join(map(str, literals))), "schema: an escaped literal")
        required = set(node.get("required", ()))
        require(required == set(node.get("properties", ())), "schema: every field is required")
    values = sum(len(node.get("enum", ())) for node in nodes(schema))
    require(values <= 1000, "schema: too many enum values")


def _strict_nodes(schema, keywords, formats):
    require(schema.get("type") == "object" and "anyOf" not in schema, "schema: root is an object")
    for node in nodes(schema):
        require(set(node) <= keywords, f"schema: unsupported keywords {set(node) - keywords}")
        require({"type", "anyOf", "$ref", "enum", "const"} & set(node), "schema: no type")
        require(node.get("format", "date") in formats, "schema: unsupported format")
        require(not re.search(r"\(\?<?[=!]", node.get("pattern", "")), "schema: lookaround")
        if node.get("type") == "object":
            require(node.get("additionalProperties") is False, "schema: an open object")
        if node.get("type") == "array":
            require("items" in node, "schema: an array without items")
        if node.get("$ref", "#") != "#":
            name = node["$ref"].removeprefix("#/$defs/")
            require(name in schema.get("$defs", ()), f"schema: dangling reference {name}")
        yield node


def _check_acyclic(root, schema, inside):
    for node in nodes({**schema, "$defs": {}}):
        if reference := node.get("$ref"):
            require(reference not in ("#", *inside), "schema: recursion is not supported")
            _check_acyclic(root, root["$defs"][reference.rpartition("/")[2]], (*inside, reference))
