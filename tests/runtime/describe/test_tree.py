import pytest

from agentic import (
    act,
    arr,
    choose,
    describe,
    draft,
    each,
    identity,
    repeat_until,
    together,
    tool,
)
from agentic.errors import FlowError
from tests.runtime.describe.flows import dino, everything, step, tidy


def test_the_dino_project_reads_as_a_tree():
    assert str(describe(dino)).split("\n") == [
        'draft list[Creature]  "Name ten creatures"',
        "each",
        '└─ judge  choice of 2 "What was it?"  (keeping its input)',
        "arr  pick the dinosaurs (≥ 0.8)",
        "both halves",
        "├─ first → each",
        "│  └─ exhibit  together  (keeping its input)",
        '│     ├─ draft str  "Draw it"',
        '│     └─ draft int  "Rate it"',
        "└─ second → arr  label the others",
        'draft str  "Make a poster"',
    ]


def test_every_kind_of_step_has_its_line():
    assert str(describe(everything)).split("\n") == [
        'draft list[str]  "Write an inbox"  (model fast)',
        'keep ≥ 0.7  yes/no "Is it real?"',
        "handle  each",
        "├─ judge  2 questions  (keeping its input)",
        '│  ├─ choice of 2 "Which?"',
        '│  └─ score of 2 "How bad?"',
        "├─ route",
        "│  ├─ int → timeout 30 s",
        '│  │  └─ draft str  "Refund it"',
        '│  │     ├─ tool lookup  "Find an order"',
        "│  │     │  └─ act  get  (using Shop)",
        '│  │     └─ tool policy  "Check the policy"',
        '│  │        └─ judge  yes/no "Is it allowed?"',
        "│  ├─ str → or_else on TimeoutError",
        '│  │  ├─ first → draft str  "Reply"',
        "│  │  └─ fallback → act  template",
        "│  └─ None → pass",
        "├─ polish  repeat_until is_done  (until it is polite)",
        '│  └─ draft str  "Polish it"',
        '├─ gate ≥ 0.9  yes/no "Is it safe?"',
        "├─ choose",
        '│  ├─ left → wait_for str  "What should it say?"',
        "│  └─ right → pass",
        "├─ catch OSError",
        "│  └─ retry 3 on OSError, delay 0.5 s",
        "│     └─ act  send",
        "└─ choose",
        "   ├─ left → act  page",
        "   └─ right → pass",
        "branch  is_done",
        "choose",
        "├─ left → pass",
        "└─ right → act  archive",
    ]


@pytest.mark.parametrize(
    ("flow", "tree"),
    [
        (identity(int), "pass"),
        (arr(tidy), "arr  tidy"),
        (arr(tidy) >> step("a") >> each(arr(tidy)), "act  a"),
        (act(lambda x: x), "act"),
        (identity(int).map(tidy).map(tidy).named("clean"), "arr  clean"),
        (identity(int).map(tidy, name="clean"), "arr  clean"),
        (draft(str, "Go").map(tidy).named("x"), 'x  draft str  "Go"'),
        ((step("a") >> step("b")).named("x"), "x\n├─ act  a\n└─ act  b"),
        (identity(int).alongside(step("a")).named("x"), "act  x  (keeping its input)"),
        (step("a").named("x").named("y"), "y\n└─ act  x"),
        (choose(arr(tidy), identity(int)), "choose\n├─ left → arr  tidy\n└─ right → pass"),
        (together(identity(int), identity(int)), "together\n├─ pass\n└─ pass"),
        (
            identity(int).alongside(step("a") >> step("b")),
            "in order  (keeping its input)\n├─ act  a\n└─ act  b",
        ),
        (
            repeat_until(lambda _: True, step("move") >> step("show")).named("play"),
            "play  repeat_until\n├─ act  move\n└─ act  show",
        ),
    ],
    ids=range(14),
)
def test_glue_is_hidden_but_names_and_branches_never_are(flow, tree):
    assert str(describe(flow)) == repr(flow) == tree


def test_text_cannot_steer_the_terminal_or_forge_a_line():
    tree = str(describe(draft(str, "a\nact  b\x1b[2J\u202e\x9b é👩‍🔬").named("c\rd")))
    assert tree == r'c\rd  draft str  "a\nact  b\u001b[2J\u202e\u009b é👩‍🔬"'


def test_a_description_is_a_value_to_walk():
    parts = list(describe(everything).walk())
    assert [(p.kind, p.threshold) for p in parts if p.threshold] == [("keep", 0.7), ("gate", 0.9)]
    assert [p.name for p in parts if p.kind == "tool"] == ["lookup", "policy"]
    assert describe(everything) == describe(everything) != describe(dino)
    assert hash(describe(everything)) == hash(describe(everything))


def test_only_a_flow_can_be_described():
    with pytest.raises(FlowError, match="takes a flow"):
        describe(tidy)


def every_view(flow):
    described = describe(flow)
    calls = described.calls()
    calls.most.at(**dict.fromkeys(calls.variables, 1))
    described.require("start", before="end")
    views = described.mermaid, described.dot, described.to_json, described.snapshot
    return [str(described), str(calls), *(view() for view in views)]


def test_a_chain_of_ten_thousand_steps_has_every_view():
    flow, link = step("start"), draft(str, "Go on")
    for _ in range(10_000):
        flow >>= link
    tree, calls, *others = every_view(flow >> step("end"))
    assert all(view.count("Go on") == 10_000 for view in (tree, *others))
    assert "10000 * tries" in calls


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: draft(str, "Go", tools=[tool("t", "", str, f), tool("u", "", str, step("b"))]),
        lambda f: choose(f, draft(str, "Go")),
        lambda f: together(f, step("b")),
        lambda f: identity(int).alongside(f),
        lambda f: f.named("n"),
        lambda f: f.catch(OSError),
        each,
    ],
)
def test_the_deepest_flow_has_every_view(wrap):
    flow = draft(str, "Innermost")
    for _ in range(99):
        flow = wrap(step("a") >> flow)
    tree, _, *others = every_view(step("start").map(tidy) >> flow >> step("end"))
    assert all("Innermost" in view for view in (tree, *others))
