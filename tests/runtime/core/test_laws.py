"""The arrow laws, over random flows of pure, async and threaded steps."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from agentic import Left, Right, Runtime, act, arr, choose, each, identity, split, together

seeded = settings(derandomize=True, max_examples=30, deadline=None, database=None)
numbers = st.integers(-50, 50)
pairs = st.tuples(numbers, numbers)
eithers = numbers.map(Left) | numbers.map(Right)
functions = pairs.map(lambda p: lambda x: (p[0] * x + p[1]) % 101)
same = identity(object)


def awaiting(f):
    async def step(x):
        await asyncio.sleep(0)
        return f(x)

    return act(step)


flows = st.recursive(
    functions.map(arr) | functions.map(act) | functions.map(awaiting),
    lambda inner: st.one_of(
        st.builds(lambda f, g: f >> g, inner, inner),
        st.builds(lambda f, g: together(f, g).into(lambda a, b: a - b), inner, inner),
        st.builds(lambda f, g: same.branch(lambda x: x % 2 == 0) >> choose(f, g), inner, inner),
        inner.map(lambda f: f.named("step")),
    ),
    max_leaves=4,
)


def agree(left, right, value):
    observed = Runtime(observers=[lambda event: None])
    assert Runtime().run_sync(left, value) == observed.run_sync(right, value)


@seeded
@given(flows, numbers)
def test_identity_changes_nothing(f, x):
    agree(same >> f, f, x)
    agree(f >> same, f, x)


@seeded
@given(flows, flows, flows, numbers)
def test_composition_is_associative(f, g, h, x):
    agree((f >> g) >> h, f >> (g >> h), x)


@seeded
@given(functions, functions, numbers)
def test_arr_keeps_composition(f, g, x):
    agree(arr(f) >> arr(g), arr(lambda v: g(f(v))), x)


@seeded
@given(flows, flows, pairs)
def test_first_distributes_over_composition_and_leaves_the_second_half(f, g, pair):
    agree(same.first(f >> g), same.first(f).first(g), pair)
    agree(same.first(f).map(lambda p: p[0]), same.map(lambda p: p[0]) >> f, pair)
    agree(same.first(f).map(lambda p: p[1]), same.map(lambda p: p[1]), pair)


@seeded
@given(flows, flows, pairs)
def test_split_is_first_and_second_in_either_order(f, g, pair):
    agree(split(f, g), same.first(f).second(g), pair)
    agree(split(f, g), same.second(g).first(f), pair)


@seeded
@given(flows, flows, numbers)
def test_together_is_split_on_a_copy(f, g, x):
    agree(together(f, g), arr(lambda v: (v, v)) >> split(f, g), x)
    agree(f.alongside(g), f >> together(same, g), x)


@seeded
@given(flows, flows, eithers)
def test_choose_is_left_and_right_and_then_a_merge(f, g, either):
    agree(choose(f, g), same.left(f).right(g).map(lambda e: e.value), either)
    agree(same.left(f >> g), same.left(f).left(g), either)


@seeded
@given(flows, flows, st.lists(numbers, max_size=5))
def test_each_keeps_composition(f, g, items):
    agree(each(f >> g), each(f) >> each(g), items)
    agree(each(same), same, items)
