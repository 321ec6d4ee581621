"""Secrets that only a less usual declaration tells."""

import sys
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, PlainSerializer, SecretStr
from typing_extensions import TypedDict

from agentic import Runtime, act, draft, tool
from agentic.contracts import plain_of
from agentic.errors import ContractError, FlowError
from agentic.testing import call_tool, raw, respond, scripted


@dataclass
class Login:
    user: str
    password: str = field(metadata={"exclude": True})


class Badge(TypedDict):
    pin: Annotated[str, Field(exclude=True)]


class Staff(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, Badge]


class Keys(TypedDict, extra_items=SecretStr):
    user: str


Salary = Annotated[int, PlainSerializer(lambda _: "a salary")]
Revealing = Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)]


def sent_after(function):
    model = scripted([respond("ok")])
    Runtime(system_two=model).run_sync(act(function) >> draft(str, "Greet"), None)
    return model.requests[0].input.text


@pytest.mark.parametrize(
    ("form", "value", "seen"),
    [
        (Login, Login("ann", "4242"), '"ann"'),
        (Staff, Staff(ann={"pin": "4242"}), '"ann":{}'),
        (Keys, {"user": "ann", "door": "4242"}, '"door":"**********"'),
        (Salary, 4242, '"a salary"'),
        (list[Salary | None], [4242, None], '["a salary",null]'),
        (dict[str, tuple[Salary, int]], {"ann": (4242, 7)}, '["a salary",7]'),
        (Revealing, SecretStr("4242"), '"**********"'),
        (SecretStr | Literal["unset"], "unset", '"unset"'),
    ],
)
def test_a_prompt_and_a_file_hide_what_the_type_hides(form, value, seen):
    def give(_):
        return value

    give.__annotations__["return"] = form
    for text in sent_after(give), plain_of(form).dump(value).decode():
        assert seen in text and "4242" not in text


@pytest.fixture
def steps(tmp_path, monkeypatch):
    name = tmp_path.name
    (tmp_path / f"{name}_types.py").write_text("""if True:
        from typing import Annotated
        from pydantic import Field
        from typing_extensions import TypedDict
        class Badge(TypedDict):
            pin: Annotated[str, Field(exclude=True)]
    """)
    (tmp_path / f"{name}.py").write_text(f"""from __future__ import annotations
from typing import TYPE_CHECKING, TypedDict
if TYPE_CHECKING:
    import {name}_types as types
    from {name}_types import Badge as Renamed
    from only_stubs import Reply
DATA = {{"name": "ann", "pin": "4242"}}
def renamed(_) -> list[Renamed]: return [DATA]
def dotted(_) -> types.Badge: return DATA
def stubbed(_) -> Reply: return DATA
def factory():
    class Gone(TypedDict): ...
    def give(_) -> Gone: return DATA
    return give
""")
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module(name)
    del sys.modules[name]


def test_a_type_that_only_checkers_import_still_hides(steps):
    assert sent_after(steps.renamed) == '[{"name":"ann"}]'
    assert sent_after(steps.dotted) == '{"name":"ann"}'
    assert sent_after(steps.stubbed) == '{"name":"ann","pin":"4242"}'


def test_a_dict_whose_type_is_lost_is_not_shown(steps):
    with pytest.raises(ContractError, match="`Gone` can't be found"):
        sent_after(steps.factory())


def test_a_cached_function_that_needs_two_arguments_is_refused():
    with pytest.raises(FlowError, match="1 argument"):
        act(cache(lambda a, b: a))


class Public(BaseModel):
    token: str


class Found(BaseModel):
    token: SecretStr


@pytest.mark.parametrize(("form", "is_hidden"), [(Found, True), (Public, False)])
async def test_events_hide_what_a_model_wrote_if_its_type_holds_a_secret(form, is_hidden):
    written = raw('{"token":"4242"}')
    wrong = raw('{"token":"4242","more":1}')
    model = scripted([call_tool("use", wrong), call_tool("use", written), respond(written)])
    flow = draft(form, "Find it", tools=[tool("use", "Use it", form, act(lambda _: "ok"))])
    async with Runtime(system_two=model).stream(flow, None) as stream:
        telling = {type(event).__name__ async for event in stream if "4242" in repr(event)}
    usual = {"TurnStarted", "TurnFinished", "ToolCalled", "Rejected", "PartialOutput"}
    assert telling == set() if is_hidden else telling >= usual
