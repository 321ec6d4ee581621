"""Random functions that can be built as a workflow, or run from top to bottom in plain Python."""

import json
from functools import partial
from itertools import count
from zlib import crc32

from agentic import (
    Left,
    Right,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    join,
    loop,
    recursive,
    route,
    when,
    workflow,
)

NESTED = ["inner", "each", "route", "loop", "recursive"]


def mix(name, value):
    """A number that depends on all of `value`, as a model would read it."""
    return crc32(f"{name}{json.dumps(value)}".encode())


def random_function(
    chance, *, acts_overlap, more=((), ()), sight=1, depth=0, names=None, may_act=True
):
    """Lines `(kind, name, reads, inner)`, and what is returned. Values in sight go by number.

    `more` has further kinds of line: those with no inner function, and those with one.
    """
    names, lines, nested = names or count(), [], [*NESTED, *more[1]]
    for _ in range(chance.randint(1, 4 if depth else 9)):
        kinds = ["pure", "tuple", "record", *["model"] * 5, *["act"] * may_act, *more[0]]
        kind = chance.choice(kinds + nested * (depth < 2))
        reads = [chance.randrange(sight) for _ in range(2 if kind in ("tuple", "record") else 1)]
        inner = kind in nested and random_function(
            chance,
            acts_overlap=acts_overlap,
            more=more,
            sight=sight + 1,
            depth=depth + 1,
            names=names,
            may_act=may_act and (acts_overlap or kind != "each"),
        )
        lines.append((kind, f"{kind}{next(names)}", reads, inner))
        sight += 1
    return lines, chance.choice([sight - 1, chance.randrange(sight)])


def top_to_bottom(function, value, log, outer=()):
    lines, result = function
    values = [*outer, value]
    for kind, name, reads, inner in lines:
        read = [values[index] for index in reads]
        made = mix(name, read[0])
        match kind:
            case "tuple":
                made = tuple(read)
            case "record":
                made = {"a": read[0], "b": read[1]}
            case "model" | "act":
                log.append((name, made))
            case "inner":
                made = top_to_bottom(inner, read[0], log, values)
            case "each":
                made = [top_to_bottom(inner, item, log, values) for item in range(made % 3)]
            case "route":
                made = top_to_bottom(inner, made, log, values) if made % 2 else "even"
            case "loop" | "recursive":
                for _ in range(2):
                    made = top_to_bottom(inner, made, log, values)
        values.append(made)
    return values[result]


def built(function, effect):
    """The workflow. Its acts call `effect(name, value)`, and its drafts ask for their names."""
    return wired(function, partial(step_of, effect=effect))


def wired(function, step, outer=()):
    """The workflow in which each line's flow is `step(kind, name, inner)`."""

    def body(value):
        lines, result = function
        values = [*outer, value]
        for kind, name, reads, inner in lines:
            read = [values[index] for index in reads]
            if kind == "tuple":
                values.append(join(*read))
            elif kind == "record":
                values.append(join(a=read[0], b=read[1]))
            else:
                flow = inner and wired(inner, step, values)
                values.append(read[0] >> step(kind, name, flow))
        return values[result]

    return workflow(body)


def step_of(kind, name, inner, effect, mix=mix):
    async def do(value: object) -> int:
        return await effect(name, value)

    mixed = arr(lambda value: mix(name, value))
    if kind in ("loop", "recursive"):
        counted = mixed.map(lambda value: (value, 2))
        once = identity(tuple).first(inner).into(lambda value, left: (value, left - 1))
    match kind:
        case "pure":
            return mixed
        case "model":
            return draft(int, name).named(name)
        case "act":
            return act(do).named(name)
        case "inner":
            return inner
        case "each":
            return mixed.map(lambda n: range(n % 3)) >> each(inner)
        case "route":
            return mixed.map(lambda n: n if n % 2 else "even") >> route(
                when(int) >> inner, when(str)
            )
    sided = once.into(lambda value, left: Left((value, left)) if left else Right(value))
    if kind == "loop":
        return counted >> loop(sided)
    return counted >> recursive(lambda again: sided >> choose(again, identity(object)))
