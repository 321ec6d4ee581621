"""`tool(function)`: what the model is told, and how the function is called."""

import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from enum import Enum
from functools import cache, partial, update_wrapper, wraps
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, Field, SecretStr
from pydantic.json_schema import SkipJsonSchema

from agentic import Key, Runtime, act, describe, draft, tool, workflow
from agentic.errors import ContractError, FlowError, PreflightError
from agentic.testing import call_tool, invented, raw, respond, scripted, stand_in


class Tide(Enum):
    HIGH = "high"
    LOW = "low"


@dataclass
class Berth:
    number: int


class Login(BaseModel):
    user: str
    password: SecretStr


class Harbour:
    def __init__(self, name="Leith"):
        self.name = name

    async def depth(self, berth: int) -> str:
        """Sound a berth."""
        return f"{self.name} {berth}"

    @classmethod
    def kind(cls, berth: int) -> str:
        return f"{cls.__name__} {berth}"


HARBOUR = Key(Harbour)


def agent(*tools):
    return draft(str, "Run the harbour", tools=tools)


def result_of(offered, arguments, *, change=lambda flow: flow, harbour=None):
    results = []

    def model(conversation):
        if not conversation.history:
            return call_tool(offered.spec.name, arguments)
        results.extend(conversation.history[0].results)
        return respond("done")

    runtime = Runtime(system_two=scripted(model))
    runtime = runtime.provide(HARBOUR, harbour) if harbour else runtime
    runtime.run_sync(change(agent(offered)), None)
    return results[0]


def properties(offered):
    return offered.spec.takes.schema["properties"]


GOOGLE = """Book a berth.

    Only for today.

    Args:
        ship: The ship's name.
        key (str): From the vault.

    Keyword Args:
        nights: How long.

    Returns:
        The booking.

    Raises:
        KeyError: If it is full.
    """
NUMPY = """Book a berth.

    Only for today.

    Parameters
    ----------
    ship : str
        The ship's name.
    key : str
        From the vault.
    nights : int
        How long.

    Returns
    -------
    str
        The booking.
    """
SPHINX = """Book a berth.

    Only for today.

    :param ship: The ship's name.
    :param str key: From the vault.
    :param nights: How long.
    :type nights: int
    :returns: The booking.
    :rtype: str
    """


def documented(doc):
    def book(ship: str, key: str, *, nights: int) -> str: ...

    book.__doc__ = doc
    return tool(partial(book, key="hunter2"))


@pytest.mark.parametrize("doc", [GOOGLE, NUMPY, SPHINX])
def test_the_docstring_describes_the_tool_and_each_parameter_that_is_offered(doc):
    offered = documented(doc)
    assert offered.spec.name == "book"
    assert offered.spec.description.startswith("Book a berth.\n\nOnly for today.\n\n")
    assert offered.spec.description.endswith("The booking.")
    assert "vault" not in describe(agent(offered)).snapshot()
    assert properties(offered) == {
        "ship": {"type": "string", "description": "The ship's name."},
        "nights": {"type": "integer", "description": "How long."},
    }


@pytest.mark.parametrize(
    ("doc", "description"),
    [
        (None, "book"),
        ("Args:\n    key: From the vault.", "book"),
        ("Book.\n\nArgs:\n    key - from the vault\n", "Book."),
        (
            "Book.\n\nNote:\n    It costs.\n\nExample:\n    book(key='x')",
            "Book.\n\nNote:\n    It costs.",
        ),
        ("Book a ship.\n\n:class:`Berth` is what it takes.", None),
        ("Book.\n\nExample: the Ark, and never a code.", None),
        ("Args:\n    ship: Its\n        name.\n    key: From the vault.", "book"),
        ("Book: now.\n\nRules:\n    - one\n    - two", None),
        ("Book.\n\nArgs:\n    key: From the vault.\n\nNever twice.", "Book.\n\nNever twice."),
    ],
)
def test_an_unusual_docstring_keeps_its_prose_and_tells_of_no_bound_argument(doc, description):
    assert documented(doc).spec.description == (description or doc)


@pytest.mark.parametrize(
    "listed",
    [
        "Args:\n    ship: Its name.\n    key - from the vault\n    nights - How long.",
        "Args:\n    ship: Its name.\n    key from the vault\n    nights (int) How long.",
        "Args:\n- ship: Its name.\n- key: From the vault.\n- nights: How long.",
        "args:\n    `ship`: Its\n    name.\n    nights (Literal['a:b']): How long.",
        "Args:\r\n    ship: Its name.\r\n    nights:\r\n        How long.\r\n",
        "Parameters:\n-----------\nship\n    Its name.\nkey\n    Vault.\nnights\n    How long.",
        ":param ship: Its name.\n:param dict[str, list[int]] nights: How long.",
        "@param ship: Its name.\n@param key: From the vault.\n@param nights: How long.",
    ],
)
def test_a_list_of_parameters_is_read_as_people_write_it(listed):
    offered = documented(f"Book.\n\n{listed}\n\nNever book twice.")
    assert offered.spec.description == "Book.\n\nNever book twice."
    said = [each["description"].replace("\n", " ") for each in properties(offered).values()]
    assert said == ["Its name.", "How long."]


def test_a_name_and_a_description_may_be_given():
    leith, oban = (
        tool(Harbour(port).depth, name=port, description=f"Sound {port}.")
        for port in ("Leith", "Oban")
    )
    assert (oban.spec.name, oban.spec.description) == ("Oban", "Sound Oban.")
    assert result_of(oban, {"berth": 4}, change=lambda _: agent(leith, oban)).text == "Oban 4"
    faked = stand_in(agent(leith, oban), {"Oban": lambda berth: "dry"})
    assert result_of(oban, {"berth": 4}, change=lambda _: faked).text == "dry"
    assert result_of(leith, {"berth": 4}, change=lambda _: faked).text == "Leith 4"


def test_a_methods_quoted_annotation_may_name_a_type_inside_its_class():
    class Crane:
        class Load(BaseModel):
            tons: int

        def lift(self, load: "Load") -> int:
            return load.tons

    assert result_of(tool(Crane().lift), raw('{"load": {"tons": 3}}')).text == "3"


def test_annotations_give_bounds_aliases_and_descriptions():
    def load(
        tons: Annotated[int, Field(le=9, description="Weight.")],
        source: Annotated[str, Field(alias="from")],
        hold: Annotated[str, "Which hold."],
        crew: int = Field(2, description="Hands."),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
    ) -> str:
        """Load.

        Args:
            tons: Overruled.
        """
        return f"{tons} {source} {hold} {crew} {tags}"

    offered = tool(load)
    assert properties(offered)["tons"]["description"].startswith("Weight.")
    assert properties(offered)["hold"]["description"] == "Which hold."
    assert properties(offered)["crew"]["description"] == "Hands.\nNull takes the default, 2."
    assert result_of(offered, {"tons": 9, "from": "a", "hold": "b"}).text == "9 a b 2 []"
    assert result_of(offered, {"tons": 10, "from": "a", "hold": "b"}).failed


def test_quoted_annotations_may_name_local_types():
    @dataclass
    class Crate:
        size: int

    def stow(crates: "list[Crate]", tide: "Tide | None" = None) -> "Crate":
        return crates[0]

    assert result_of(tool(stow), {"crates": [Crate(3)]}).text == '{"type":"Crate","size":3}'


def test_the_model_can_take_every_default_under_a_strict_schema():
    unset = object()

    def plan(
        a: int = 1,
        b: int | None = 7,
        /,
        c: Tide = Tide.LOW,
        d: date = date(2030, 1, 2),
        *,
        e: str | None = None,
        f: float = unset,
    ) -> str:
        return f"{a} {b} {c.value} {d} {e} {f is unset}"

    offered = tool(plan)
    assert offered.spec.takes.schema["required"] == list("abcdef")
    assert properties(offered)["b"]["description"] == "The default is 7."
    assert 'The default is "2030-01-02".' in properties(offered)["d"]["description"]
    for taken in {}, raw("{}"), raw(json.dumps(dict.fromkeys("acdef") | {"b": 7})):
        assert result_of(offered, taken).text == "1 7 low 2030-01-02 None True"
    assert result_of(offered, {"b": None, "f": 1.5}).text == "1 None low 2030-01-02 None False"


def test_a_default_that_cannot_be_written_is_still_told_from_null():
    unset = object()

    def amend(
        note: str | None = unset,
        tags: list[str] | None = Field(default_factory=list),  # noqa: B008
    ) -> str:
        return f"{'unset' if note is unset else note} {tags}"

    assert result_of(tool(amend), raw('{"note": null, "tags": null}')).text == "unset []"
    given = {"note": {"value": None}, "tags": {"value": ["a"]}}
    assert result_of(tool(amend), given).text == "None ['a']"


def test_a_default_with_an_excluded_field_is_used_but_not_stated():
    class Pass(BaseModel):
        code: str = Field(exclude=True)

    usual = Pass(code="hunter2")

    def enter(one: Pass = usual, other: Pass | None = usual, anything: Any = (usual,)) -> bool:
        return one == other == anything[0] == usual

    assert "hunter2" not in describe(agent(tool(enter))).snapshot()
    assert result_of(tool(enter), {}).text == "true"


def test_a_function_may_take_nothing():
    def tide() -> Tide:
        return Tide.HIGH

    assert properties(tool(tide)) == {}
    assert result_of(tool(tide), {}).text == "high"


def by_keywords(function):
    return wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def by_position(function):
    return wraps(function)(lambda *args: function(*args))


def supplying(function):
    return wraps(function)(lambda berth: function("Leith", berth))


def sound(port: str, berth: int) -> str:
    """Sound a berth."""
    return f"{port} {berth}"


async def sound_later(berth: int) -> str:
    """Sound a berth."""
    return f"Leith {berth}"


@dataclass
class Sounder:
    port: str = "Leith"

    async def __call__(self, berth: int) -> str:
        """Sound a berth."""
        return f"{self.port} {berth}"


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (Harbour().depth, "depth"),
        (partial(sound, "Leith"), "sound"),
        (partial(sound, port="Leith"), "sound"),
        (partial(Harbour.depth, Harbour()), "depth"),
        (by_keywords(sound_later), "sound_later"),
        (by_position(sound_later), "sound_later"),
        (by_keywords(partial(sound, port="Leith")), "sound"),
        (partial(by_keywords(sound), port="Leith"), "sound"),
        (partial(cache(sound), "Leith"), "sound"),
        (by_keywords(update_wrapper(partial(sound, "Leith"), sound)), "sound"),
        (supplying(sound), "sound"),
        (Sounder(), "Sounder"),
        (partial(Sounder()), "Sounder"),
    ],
)
def test_methods_partials_decorated_functions_and_objects_are_tools(function, name):
    offered = tool(function)
    assert (offered.spec.name, offered.spec.description) == (name, "Sound a berth.")
    assert list(properties(offered)) == ["berth"]
    assert result_of(offered, {"berth": 4}).text == "Leith 4"
    assert "Leith" not in describe(agent(offered)).to_json()


def test_a_class_method_is_a_tool():
    assert result_of(tool(Harbour.kind), {"berth": 4}).text == "Harbour 4"


def test_a_dependency_comes_first_and_is_not_offered():
    offered = tool(Harbour.depth, using=HARBOUR)
    assert result_of(offered, {"berth": 4}, harbour=Harbour("Oban")).text == "Oban 4"
    with pytest.raises(PreflightError, match=r"Key\(Harbour\) is not provided"):
        result_of(offered, {"berth": 4})


def test_a_secret_default_is_used_but_never_offered():
    def radio(
        a: SecretStr = SecretStr("hunter2"),  # noqa: B008
        words: str = "",
        /,
        b: SecretStr | None = None,
        c: Login = Login(user="u", password="hunter2"),  # noqa: B008
        d: dict[str, Any] = {"key": SecretStr("hunter2")},  # noqa: B006, B008
        e: str = Field("hunter2", exclude=True),
        f: SkipJsonSchema[str] = "hunter2",
    ) -> bool:
        return a.get_secret_value() == c.password.get_secret_value() == e == f == words

    offered = tool(radio)
    assert list(properties(offered)) == ["words"]
    assert "hunter2" not in describe(agent(offered)).snapshot()
    assert result_of(offered, {"words": "hunter2"}).text == "true"
    assert result_of(offered, raw('{"words": "", "e": "mine"}')).failed


def starred(*ships: str): ...
def double_starred(**ships: str): ...
def bare(ship): ...
def secret(key: SecretStr): ...
def nested_secret(logins: list[Login]): ...
def nothing(): ...
def yielding(ship: str):
    yield ship


@pytest.mark.parametrize(
    ("build", "fix"),
    [
        (lambda: tool(starred), r"`\*ships`.*name each parameter"),
        (lambda: tool(double_starred), r"`\*\*ships`.*name each parameter"),
        (lambda: tool(bare), "annotate it, as in `ship: str`"),
        (lambda: tool(lambda: 1), "write it with `def`"),
        (lambda: tool(Harbour.depth), "method of an instance"),
        (lambda: tool(Berth), "is a class"),
        (lambda: tool(yielding), "return a list"),
        (lambda: tool(secret), "`key` of `secret` holds a secret.*partial"),
        (lambda: tool(nested_secret), "holds a secret"),
        (lambda: tool(nothing, using=HARBOUR), "first parameter"),
        (lambda: tool(sound, using=Harbour()), "takes a key"),
        (lambda: tool(act(bare)), "for a flow"),
        (lambda: tool(sound, name="a b"), "1 to 64 letters"),
        (lambda: tool(sound, retries=2), "no option `retries`"),
        (lambda: tool("sound"), r"tool\(function\)"),
        (lambda: tool("a", "b", str, act(bare), using=HARBOUR), r"act\(function, using"),
    ],
)
def test_what_cannot_be_offered_is_refused_with_the_fix(build, fix):
    with pytest.raises(FlowError, match=fix):
        build()


def test_a_parameter_with_no_contract_is_named():
    def moor(harbour: Harbour): ...
    def lost(ship: "Nowhere"): ...  # noqa: F821

    with pytest.raises(ContractError, match=r"`harbour` of `moor`.*using=KEY"):
        tool(moor)
    with pytest.raises(ContractError, match=r"`ship` of `lost`.*Nowhere"):
        tool(lost)


def test_a_function_cannot_hold_a_workflows_placeholder():
    with pytest.raises(FlowError, match="inside the function `sound`"):
        workflow(lambda port: port >> agent(tool(partial(sound, port))))


def echo(text: str) -> str:
    return text


def test_text_reaches_the_model_as_text_and_a_flows_stays_json():
    text = 'He said "ahoy"\n\\ é'
    assert result_of(tool(echo), {"text": text}).text == text
    assert result_of(tool(echo), {"text": ""}).text == '""'
    old = tool(name="echo", description="", takes=str, flow=act(echo))
    assert result_of(old, text).text == json.dumps(text, ensure_ascii=False)


def test_a_stand_in_takes_the_parameters_or_one_dict():
    offered, seen = tool(Harbour.depth, using=HARBOUR, errors=KeyError), []
    by_name = partial(stand_in, acts={"depth": lambda berth: f"fake {berth + 1}"})
    assert result_of(offered, {"berth": 4}, change=by_name).text == "fake 5"
    result_of(offered, {"berth": 4}, change=partial(stand_in, acts={"depth": seen.append}))
    assert seen == [{"berth": 4}]


def test_one_stand_in_covers_every_tool_of_a_function():
    flow = stand_in(agent(tool(echo)) >> agent(tool(echo)), {"echo": lambda text: text})
    assert isinstance(Runtime(system_two=invented()).run_sync(flow, None), str)


def test_the_docstring_library_is_loaded_only_for_a_function():
    program = "import sys; from agentic import tool; print('docstring_parser' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.parametrize(
    ("annotation", "named"),
    [
        ("Nowhere", "Nowhere"),
        ("list[Nowhere] | None", "Nowhere"),
        ("json.Nowhere", "json.Nowhere"),
        ("Berth[int]", "Berth[int]"),
    ],
)
def test_an_annotation_that_cant_be_resolved_is_refused_by_name(annotation, named):
    def moor(ship): ...

    moor.__annotations__ = {"ship": annotation}
    with pytest.raises(ContractError) as refused:
        tool(moor)
    assert f"names `{named}`, which isn't defined at run time" in str(refused.value)
    assert "plain class" not in str(refused.value)
