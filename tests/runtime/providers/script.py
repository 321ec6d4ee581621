"""What the loopback server is asked, and what a test can have it reply, in no API's terms."""

from dataclasses import dataclass, field


@dataclass
class Request:
    """One request, as the server got it."""

    api: str
    """`messages`, `responses`, `chat` or `systemone`."""
    path: str
    headers: dict
    body: dict
    connection: int
    prompt: str = ""
    """The text of the first message, or the state as JSON."""
    results: list = field(default_factory=list)
    """The text of every tool result so far."""
    schema: dict | None = None
    tokens: tuple = (100, 30, 10)
    """Those of the prompt in all, those read from the cache, and those written to it."""


@dataclass
class Say:
    """The output: text as it is, or a JSON object. `None` invents one."""

    output: object = None


class Call:
    """Tool calls in one turn: `Call("find", {"id": 1}, "find", {"id": 2})`."""

    def __init__(self, *names_and_arguments):
        self.calls = list(zip(names_and_arguments[::2], names_and_arguments[1::2], strict=True))


@dataclass
class Odds:
    """A judgement's answer: for each question, the probabilities of its options."""

    questions: list


@dataclass
class Stop:
    """HTTP 200 with `reply` unfinished: `truncated`, `refused`, or the API's own word."""

    reason: str
    reply: Say | Call = field(default_factory=lambda: Say('{"title": "Du'))


@dataclass
class Fault:
    """An error in the API's own form, or a broken exchange.

    Errors: `rate_limit`, `overloaded`, `bad_key`, `quota`, `overflow`, `schema`, `bad_request`.
    Breaks: `drop`, `cut`, `stall`, `html`, `empty`, `garbage`.
    """

    kind: str
    headers: dict = field(default_factory=dict)
    message: str = ""


@dataclass
class Midway:
    """A stream that, after two deltas of `reply`, has `overloaded`, `drop`, `end` or `stall`."""

    kind: str
    reply: Say = field(default_factory=Say)


@dataclass
class Raw:
    """These very bytes, or this JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def invent(schema, root=None):
    """The plainest value of a schema."""
    root = root or schema
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return invent(root if name == "#" else root["$defs"][name], root)
    if "anyOf" in schema:
        null = {"type": "null"}
        return invent(null if null in schema["anyOf"] else schema["anyOf"][0], root)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    match schema["type"]:
        case "object":
            return {name: invent(inner, root) for name, inner in schema["properties"].items()}
        case "array":
            return [invent(schema["items"], root) for _ in range(schema.get("minItems", 0))]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "string":
            return "invented"
        case "boolean":
            return True
