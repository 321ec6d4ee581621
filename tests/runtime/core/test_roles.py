"""A step that names a role goes only to a model that was given that role."""

import pytest

from agentic import Runtime, Store, act, draft, identity, judge, run, tool, yes_no
from agentic.durable import Durable
from agentic.errors import PreflightError
from agentic.providers import Fallback
from agentic.runtime import Reading, Turn, Verdict
from agentic.testing import always_yes, invented, respond, scripted

sound = yes_no("Is it sound?")
private = draft(str, "Sum up", model="vault")
NAMING_A_ROLE = [
    private,
    judge(sound, model="vault"),
    identity(str).gate(0.5, sound, model="vault"),
    identity(str).map(str.split).keep(0.5, sound, model="vault"),
    draft(str, "Delegate", tools=[tool("ask", "Ask", str, private)]),
]


class Real:
    def __init__(self, says="real"):
        self.says, self.calls = says, 0

    async def turn(self, conversation):
        self.calls += 1
        return Turn(f'{{"value": "{self.says}"}}')

    async def answer(self, request):
        self.calls += 1
        return Verdict((Reading((1, 0)),))


@pytest.mark.parametrize("flow", NAMING_A_ROLE)
async def test_a_role_that_is_not_mapped_is_refused_before_any_step(flow):
    model, ran = Real(), []
    with pytest.raises(PreflightError, match=r"no model has the role 'vault'.*roles="):
        await Runtime(system_one=model, system_two=model).run(act(ran.append) >> flow, "x")
    assert (model.calls, ran) == (0, [])


@pytest.mark.parametrize("flow", NAMING_A_ROLE)
def test_test_doubles_and_a_model_for_every_role_take_any_role(flow):
    for runtime in (
        Runtime(system_one=always_yes(), system_two=scripted([], otherwise=invented())),
        Runtime(system_one=invented(), system_two=Fallback(scripted([]), invented())),
        Runtime(system_two=Real(), roles={"*": Real()}),
    ):
        assert runtime.check(flow) == ()


@pytest.mark.parametrize("model", [scripted([], otherwise=Real()), Fallback(invented(), Real())])
def test_a_double_with_a_real_model_behind_it_takes_no_role(model):
    assert len(Runtime(system_two=model).check(private)) == 1


async def test_a_roles_own_model_comes_before_the_one_for_every_role():
    runtime = Runtime(roles={"vault": Real("own"), "*": Real("any")})
    flow = private.alongside(draft(str, "", model="fast"))
    assert await runtime.run(flow, "x") == ("own", "any")
    assert "no provider for drafts" in runtime.check(draft(str, ""))[0].problem


def test_a_model_for_every_role_must_be_able_to_do_the_step():
    (fault,) = Runtime(system_two=scripted([respond("")]), roles={"*": always_yes()}).check(private)
    assert "takes no drafts" in fault.problem


async def test_a_key_in_the_environment_maps_no_role(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "any")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    with pytest.raises(PreflightError, match="role 'vault'"):
        await run(private, "x")


async def test_a_durable_run_is_refused_too(tmp_path):
    runtime = Runtime(system_two=Real())
    with pytest.raises(PreflightError, match="role 'vault'"):
        await Durable(private, takes=str, runtime=runtime, path=tmp_path / "db").start("a", "x")


async def test_a_replay_takes_any_role_but_sends_nothing_new_to_the_default(tmp_path):
    path, default = tmp_path / "calls.jsonl", Real()
    await Runtime(roles={"*": Real("kept")}, store=Store(path, "record")).run(private, "old")
    assert await Runtime(store=Store(path, "replay")).run(private, "old") == "kept"
    for mode in "replay", "replay_or_record":
        runtime = Runtime(system_two=default, store=Store(path, mode))
        assert await runtime.run(private, "old") == "kept"
    with pytest.raises(PreflightError, match=r"(?s)steps so far have run.*role 'vault'"):
        await runtime.run(private, "new")
    assert default.calls == 0
