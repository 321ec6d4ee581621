"""What a function under `@workflow` or `@recursive` is told when it goes wrong."""

from functools import partial

import pytest

from agentic import (
    Runtime,
    Value,
    act,
    arr,
    describe,
    draft,
    each,
    join,
    loop,
    recursive,
    repeat_until,
    workflow,
)
from agentic.errors import FlowError

step = arr(abs)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (lambda v: v if v else None, "route"),
        (lambda v: not v, "route"),
        (lambda v: v == 1, r"\.map"),
        (lambda v: v > 1, r"\.map"),
        (lambda v: v in [1], r"\.map"),
        (lambda v: {1: 2}[v], r"\.map"),
        (lambda v: list(v), "each"),
        (lambda v: v[0], r"\.map"),
        (lambda v: len(v), r"\.map"),
        (lambda v: v + 1, r"\.map"),
        (lambda v: range(v), r"\.map"),
        (lambda v: v.subject, r"lambda v: v\.subject"),
        (lambda v: setattr(v, "subject", 1), r"\.map"),
        (lambda v: str(v), r"join\(name=value\)"),
        (lambda v: v >> draft(str, f"Reply to {v}"), r"join\(name=value\)"),
        (lambda v: v >> draft(str, f"Reply to {v!r}"), r"join\(name=value\)"),
        (lambda v: v >> draft(str, f"Reply to {[v]}"), r"join\(name=value\)"),
        (lambda v: v >> draft(str, "Reply to " + v), r"\.map"),
        (lambda v: v >> draft(str, v), "must be a str"),
        (lambda v: v.map(lambda x: (x, v)), r"join\(a, b\)\.into"),
        (lambda v: v.map(partial(max, v)), r"join\(a, b\)\.into"),
        (lambda v: v.map(lambda x, *, other=v: other), "read inside"),
        (lambda v: v.map(partial(lambda x, y: v, 1)), "read inside"),
        (lambda v: v.map(partial(lambda lines, x: lines, [v >> step])), "read inside"),
        (lambda v: v >> arr(lambda x: (x, v)), "read inside"),
        (lambda v: v >> each(act(lambda x: print(x, v)).retry(2)), "read inside"),
        (lambda v: v >> step.branch(lambda x: x is v), "read inside"),
        (lambda v: v >> repeat_until(lambda x: x is v, step), "read inside"),
        (lambda v: step >> v, "starts with its value"),
        (lambda v: v >> v, "starts with its value"),
        (lambda v: v >> abs, r"arr\(abs\)"),
        (lambda v: join(v), "two or more"),
        (lambda v: join(v, b=v), "only named"),
        (lambda v: join(v, 3), "constant"),
        (lambda v: join(a=step), "value >> flow"),
        (lambda v: join(v, v).into(lambda a: a), "2 items"),
        (lambda v: join(a=v).into(dict), "no names"),
        (lambda v: None, "return the result of a line"),
        (lambda v: (v, v), r"join\(a, b\)"),
        (lambda v: Value(3), "constant"),
        (lambda a, b: a, "one argument"),
        (step, "takes a function"),
    ],
)
def test_a_mistake_is_refused_as_the_flow_is_built_with_what_to_write(body, advice):
    with pytest.raises(FlowError, match=advice):
        workflow(body)


def test_an_async_function_is_refused():
    async def flow(v):
        return v

    with pytest.raises(FlowError, match="without `async`"):
        workflow(flow)


def leaking():
    kept = []

    @workflow
    def home(v):
        kept.extend([v, workflow(lambda _: v)])
        return v

    return home, *kept


@pytest.mark.parametrize(
    "use",
    [
        lambda home, inner: Runtime().run_sync(inner, 1),
        lambda home, inner: Runtime().run_sync(home >> each(inner), 1),
        lambda home, inner: describe(home >> inner),
        lambda home, inner: workflow(lambda v: v >> inner.retry(2)),
        lambda home, inner: recursive(lambda _: inner),
    ],
)
def test_an_inner_flow_is_refused_outside_the_workflow_that_it_reads_from(use):
    home, _, inner = leaking()
    with pytest.raises(FlowError, match="reads a value of the workflow `home`"):
        use(home, inner)
    assert "`home`" in repr(inner)


@pytest.mark.parametrize(
    "use",
    [
        lambda old: old >> step,
        lambda old: workflow(lambda _: old),
        lambda old: workflow(lambda v: join(v, old)),
    ],
)
def test_a_value_is_refused_once_its_function_has_returned(use):
    with pytest.raises(FlowError, match="belongs to the workflow `home`"):
        use(leaking()[1])


def test_an_inner_flow_that_reads_nothing_outside_works_anywhere():
    kept = []
    workflow(lambda v: kept.append(workflow(lambda w: w >> step)) or v)
    assert Runtime().run_sync(kept[0], -1) == 1


def test_a_recursive_call_is_refused_outside_its_flow():
    kept = []
    recursive(lambda again: kept.append(again) or step)
    with pytest.raises(FlowError, match="works only inside"):
        Runtime().run_sync(kept[0], 1)
    with pytest.raises(FlowError, match="works only inside"):
        workflow(lambda v: v >> recursive(lambda again: (v >> again, step)[1]))


def test_recursive_and_loop_need_flows():
    with pytest.raises(FlowError, match="must return a flow"):
        recursive(lambda again: abs)
    with pytest.raises(FlowError, match="takes a flow"):
        loop(abs)


def test_a_function_may_read_a_setting_that_is_kept_beside_a_value():
    @workflow
    def flow(v):
        held = {"value": v, "extra": 2}
        return v.map(lambda x: x + held["extra"])

    assert Runtime().run_sync(flow, 1) == 3
