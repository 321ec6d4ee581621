"""`errors=` and `approve=`, on both forms of `tool`."""

from functools import partial
from typing import Annotated
from urllib.parse import urlencode

import pytest
from pydantic import BaseModel, Field, Secret, SecretBytes, SecretStr
from typing_extensions import TypedDict

from agentic import Key, Runtime, act, describe, draft, tool
from agentic.errors import ConfigError, FlowError, PreflightError, RuleBroken
from agentic.events import Rejected, StepFailed
from agentic.testing import call_tool, respond, scripted


class Card(TypedDict):
    holder: str
    pin: Annotated[str, Field(exclude=True)]


class Till:
    def __init__(self):
        self.paid = []

    def refund(self, order: int, cents: int = 500) -> str:
        """Refund an order."""
        if order < 0:
            raise {-1: KeyError("no such order"), -2: OSError(), -3: ConfigError("unset")}[order]
        self.paid.append((order, cents))
        return "paid"

    def as_flow(self, **options):
        def refund(order: int) -> str:
            return self.refund(order)

        return tool("refund", "Refund an order.", int, act(refund), **options)


def results_of(offered, *values, **settings):
    results = []

    def model(conversation):
        if not conversation.history:
            first, *rest = (call_tool(offered.spec.name, value) for value in values)
            return sum(rest, first)
        results.extend((r.failed, r.text) for r in conversation.history[0].results)
        return respond("done")

    runtime = Runtime(system_two=scripted(model), **settings).provide(CLIENT, Client())
    runtime.run_sync(draft(str, "Go", tools=[offered]), 0)
    return results


@pytest.fixture(params=["function", "flow"])
def refunds(request):
    till = Till()

    def run(options, *orders, **settings):
        if request.param == "flow":
            return results_of(till.as_flow(**options), *orders, **settings)
        return results_of(tool(till.refund, **options), *({"order": n} for n in orders), **settings)

    run.paid = till.paid
    return run


def test_the_model_reads_a_named_exception_as_a_failed_result(refunds):
    failed, empty, worked = refunds({"errors": (LookupError, OSError)}, -1, -2, 1)
    assert (failed, empty) == ((True, "KeyError: 'no such order'"), (True, "OSError"))
    assert not worked[0] and worked[1].strip('"') == "paid"


def test_other_exceptions_and_fatal_ones_end_the_draft(refunds):
    with pytest.raises(OSError, match=r"^$|in step refund"):
        refunds({"errors": KeyError}, -2)
    with pytest.raises(ConfigError, match="unset"):
        refunds({"errors": Exception}, -3)


def test_each_call_waits_for_a_yes_and_a_no_goes_back_to_the_model(refunds):
    events = []
    results = refunds(
        {"approve": "Pay?", "errors": KeyError},
        *(1, 2, -1),
        on_wait=lambda wait: "2" not in wait.shown.text,
        observers=[events.append],
    )
    assert [failed for failed, _ in results] == [False, True, True]
    assert results[1][1] == "A person declined this call, so it was not run."
    assert refunds.paid == [(1, 500)]
    assert len([event for event in events if isinstance(event, Rejected)]) == 2
    failed = sorted(event.at.site.kind for event in events if isinstance(event, StepFailed))
    assert failed == ["act", "tool", "tool"]


def test_a_failure_to_ask_is_not_one_of_the_tools_errors(refunds):
    with pytest.raises(ZeroDivisionError):
        refunds({"approve": "Pay?", "errors": Exception}, 1, on_wait=lambda wait: 1 / 0)
    with pytest.raises(PreflightError, match="refund > approval"):
        refunds({"approve": "Pay?"}, 1)
    assert refunds.paid == []


def test_the_person_sees_the_arguments_that_will_run():
    waits = []
    results_of(
        tool(Till().refund, approve="Pay?"), {"order": 7}, on_wait=lambda w: not waits.append(w)
    )
    assert [(w.question, w.shown.data) for w in waits] == [("Pay?", {"order": 7, "cents": 500})]


def test_secrets_stay_hidden_from_the_person_the_model_and_events():
    def charge(card: Card) -> tuple[Card, Secret[int]]:
        return card, 4321

    seen, card = [], {"holder": "Ann", "pin": "4321"}
    options = {"approve": "Charge?", "errors": KeyError}
    settings = {"on_wait": lambda w: not seen.append((w, w.shown)), "observers": [seen.append]}
    seen += results_of(tool(charge, **options), {"card": card}, **settings)
    seen += results_of(tool("charge", "", Card, act(charge), **options), card, **settings)
    assert "Ann" in repr(seen) and "4321" not in repr(seen)


PASSWORD = "hunter2 \\/+"


class Settings(BaseModel):
    key: SecretStr = SecretStr(PASSWORD)


class Client:
    def __init__(self):
        self.settings = {"live": Settings()}

    async def fetch(self) -> str:
        return fetch(None)


CLIENT = Key(Client)


def fetch(key: object) -> str:
    raise OSError(f"GET /?{urlencode({'key': PASSWORD})} with {PASSWORD!r} failed")


def closing_over(settings):
    def fetch_with_settings() -> str:
        return fetch(settings)

    return fetch_with_settings


@pytest.mark.parametrize("errors", [OSError, Exception])
@pytest.mark.parametrize(
    "make",
    [
        partial(tool, partial(fetch, SecretStr(PASSWORD))),
        partial(tool, partial(fetch, SecretBytes(PASSWORD.encode()))),
        partial(tool, partial(fetch, key=PASSWORD)),
        partial(tool, partial(fetch, Settings())),
        partial(tool, Client().fetch),
        partial(tool, closing_over(Settings())),
        partial(tool, fetch, using=CLIENT),
    ],
)
def test_what_a_function_holds_in_secret_is_masked_in_its_exception(make, errors):
    events = []
    results = results_of(make(errors=errors), {}, observers=[events.append])
    assert results == [(True, "OSError: GET /?key=********** with '**********' failed")]
    assert "hunter2" not in repr(events)


def test_a_short_bound_word_is_not_masked():
    assert results_of(tool(partial(fetch, "failed"), errors=OSError), {})[0][1].endswith("failed")


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"errors": ConfigError}, "always ends a run"),
        ({"errors": KeyError()}, "subclass of Exception"),
        ({"approve": True}, "question for a person"),
    ],
)
def test_wrong_options_are_refused(options, fix):
    with pytest.raises(FlowError, match=fix):
        tool(Till().refund, **options)


@pytest.mark.parametrize("make", [partial(tool, Till().refund), Till().as_flow])
def test_descriptions_show_the_wait_and_the_errors_but_no_wiring(make):
    described = describe(draft(str, "Go", tools=[make(approve="Pay?", errors=KeyError)]))
    assert str(described).splitlines()[1:] == [
        '└─ tool refund  "Refund an order."  (errors KeyError)',
        '   ├─ approval  wait_for bool  "Pay?"',
        "   └─ act  refund",
    ]
    assert [part.kind for part in described.walk()] == ["draft", "tool", "wait_for", "act"]
    assert 'errors: ["KeyError"]' in described.snapshot()
    described.require("approval", before="refund")
    with pytest.raises(RuleBroken):
        describe(draft(str, "Go", tools=[make()]).named("approval")).require(
            "approval", before="refund"
        )
