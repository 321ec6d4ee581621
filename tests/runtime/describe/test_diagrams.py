import re

import pytest

from agentic import (
    arr,
    choose,
    describe,
    draft,
    identity,
    or_else,
    repeat_until,
    route,
    split,
    together,
    tool,
    when,
    yes_no,
)
from tests.runtime.describe.flows import dino, is_done, step, tidy

a, b, c, d = map(step, "abcd")


def edges(flow):
    """Each edge of the Mermaid diagram, between the last words of its two nodes."""
    source = describe(flow).mermaid().replace("#quot;", "")
    names = dict(re.findall(r'^ *(\w+)[\[({]+".*?([\w?]*) ?"[\])}]+$', source, re.M))
    found = re.findall(r'^ *(\w+) (-->|-\.->)(?:\|"(.*)"\|)? (\w+)$', source, re.M)
    return {f"{names[x]} {arrow}{label} {names[y]}" for x, arrow, label, y in found}


def test_the_dino_project_has_its_boxes_and_twelve_edges():
    assert describe(dino).mermaid().split("\n") == [
        "flowchart TD",
        '  input(["input"])',
        '  n0["draft list[Creature]<br/>#quot;Name ten creatures#quot;"]',
        '  subgraph n1["each"]',
        '    n2["judge<br/>choice of 2 #quot;What was it?#quot;"]',
        "  end",
        '  n3["arr<br/>pick the dinosaurs (≥ 0.8)"]',
        '  subgraph n4["each"]',
        '    subgraph n5["exhibit"]',
        '      n6["draft str<br/>#quot;Draw it#quot;"]',
        '      n7["draft int<br/>#quot;Rate it#quot;"]',
        "    end",
        "  end",
        '  n8["arr<br/>label the others"]',
        '  n9["draft str<br/>#quot;Make a poster#quot;"]',
        '  output(["output"])',
        "  input --> n0",
        "  n0 --> n2",
        "  n0 --> n3",
        "  n2 --> n3",
        '  n3 -->|"first"| n6',
        '  n3 -->|"first"| n7',
        '  n3 -->|"second"| n8',
        '  n3 -->|"first"| n9',
        "  n6 --> n9",
        "  n7 --> n9",
        "  n8 --> n9",
        "  n9 --> output",
    ]


def test_each_half_of_a_tuple_is_followed_to_the_step_that_gets_it():
    drawn = edges(together(a, b).first(c).second(d))
    assert drawn == {
        *("input --> a", "input --> b", "a --> c", "b --> d", "c --> output", "d --> output")
    }


def test_after_hidden_code_either_half_may_come_from_either_step():
    drawn = edges(together(a, b).map(tidy) >> split(c, d))
    assert {"a -->first c", "b -->first c", "a -->second d", "b -->second d"} < drawn


def test_each_side_of_an_either_is_followed_too():
    drawn = edges(identity(str).gate(0.5, yes_no("Fine?")).left(a) >> choose(b, c))
    assert drawn == {
        *("input --> Fine?", "Fine? -->no a", "a --> b", "Fine? -->yes c"),
        *("b --> output", "c --> output"),
    }


def test_tools_hang_off_their_draft():
    drawn = edges(draft(str, "Research", tools=[tool("find", "Search", str, a >> b)]) >> c)
    assert drawn == {
        *("input --> Research", "Research --> c", "c --> output"),
        *("Research -.-> Search", "Search --> a", "a --> b"),
    }


def test_a_loop_shows_its_way_back_and_its_way_past():
    assert edges(repeat_until(is_done, a >> b)) == {
        *("input --> is_done", "is_done -->not yet a", "a --> b"),
        *("b -.->again is_done", "is_done -->done output"),
    }


def test_every_case_of_a_route_is_labelled_even_if_it_only_passes_or_is_glue():
    assert edges(route(when(int) >> a, when(str) >> arr(tidy), when(None))) == {
        *("input --> route", "route -->int a", "route -->str tidy", "route -->None output"),
        *("a --> output", "tidy --> output"),
    }


def test_failures_have_edges_of_their_own():
    assert "input -.->fallback on OSError b" in edges(or_else(a, b, on=OSError))
    caught = edges(a.catch(OSError) >> choose(b, c))
    assert {"a --> OSError", "OSError -->error b", "OSError -->result c"} < caught


@pytest.mark.parametrize(
    "grow",
    [
        lambda f: f.alongside(a),
        lambda f: f.map(tidy).first(a),
        lambda f: f.left(a),
        lambda f: f.map(tidy).right(a),
        lambda f: f >> or_else(identity(int), identity(int)),
        lambda f: f >> together(identity(int), identity(int)),
        lambda f: f >> repeat_until(is_done, a),
    ],
)
def test_a_diagram_grows_no_faster_than_its_flow(grow):
    def size(length):
        flow = a
        for _ in range(length):
            flow = grow(flow)
        return len(describe(flow).mermaid())

    assert size(1000) < 14 * size(100)


def test_a_notebook_displays_the_diagram_unless_mermaid_would_refuse_it():
    assert dino._repr_mimebundle_()["text/vnd.mermaid"] == describe(dino).mermaid()
    assert describe(dino)._repr_mimebundle_(include=None) == dino._repr_mimebundle_()
    long = a
    for _ in range(500):
        long >>= a
    assert long._repr_mimebundle_() == {"text/plain": repr(long)}
