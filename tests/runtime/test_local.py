"""What `Local` does before it needs a model."""

import subprocess
import sys

import pytest

from agentic import Runtime, draft, judge, yes_no
from agentic.errors import BadRequest, ConfigError, PreflightError
from agentic.providers import Local

title = draft(str, "Invent a title")
polite = judge(yes_no("Is it polite?"))


def on(local, **settings):
    return Runtime(system_one=local, system_two=local, **settings)


def test_making_a_provider_and_checking_a_flow_load_nothing_heavy():
    script = """
import sys
from agentic import Runtime, draft, yes_no
from agentic.providers import Local
Runtime(system_two=Local()).check(draft(str, "Write"))
Local().identify(yes_no("Is it?").asked)
print(*{"torch", "transformers", "llguidance", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize("package", ["torch", "transformers", "llguidance"])
async def test_a_missing_extra_stops_the_run_and_says_how_to_install_it(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(PreflightError, match=r'pip install "\.\[local\]"'):
        await on(Local()).run(title, None)


@pytest.mark.parametrize("folder", ["./no-such", "~/no-such", "models/no/such", "C:\\no-such"])
def test_a_missing_folder_is_a_fault_of_the_steps_that_would_use_it(folder):
    def problems(flow):
        return " ".join(fault.problem for fault in on(Local(folder)).check(flow))

    assert "no model in the folder" in problems(title)
    assert "folder" not in problems(polite)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": ""},
        {"judge": None},
        {"max_tokens": 0},
        {"max_tokens": 1.5},
        {"temperature": -1},
        {"temperature": float("nan")},
    ],
)
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(ConfigError, match=f"`{next(iter(settings))}`"):
        Local(**settings)


@pytest.mark.parametrize(
    "settings", [{"model": "a/b"}, {"system": "Be brief"}, {"max_tokens": 9}, {"temperature": 1}]
)
def test_a_setting_for_drafts_changes_who_drafts_but_not_who_judges(settings):
    brief, questions = title.node.brief, polite.node.questions.asked
    assert Local(**settings).identify(brief) != Local().identify(brief)
    assert Local(**settings).identify(questions) == Local().identify(questions)


@pytest.mark.parametrize("flow", [draft(str, "Read caf\udce9"), judge(yes_no("Is \ud83d good?"))])
async def test_half_a_surrogate_pair_is_a_clear_error(monkeypatch, flow):
    monkeypatch.setattr(Local, "faults", lambda *_: [])  # It needs no model, and so no extra.
    with pytest.raises(BadRequest, match="not valid text"):
        await on(Local()).run(flow, None)
