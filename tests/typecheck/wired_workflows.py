"""Correct workflows, loops and recursive flows."""

from collections.abc import Callable
from typing import TypeVar, assert_type

from agentic import (
    Agentic,
    Contract,
    Either,
    Left,
    Right,
    Value,
    YesNo,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    join,
    judge,
    loop,
    recursive,
    route,
    together,
    tool,
    when,
    workflow,
)

from .domain import (
    DB,
    BetterJoke,
    Card,
    Creature,
    DadJoke,
    Entry,
    Fossil,
    Game,
    Joke,
    KnockKnock,
    Money,
    OneLiner,
    Order,
    Picture,
    Pun,
    Tree,
    find_order,
    is_short,
    log,
    make_plain,
    punchline,
    same,
    search,
)
from .wired_flows import funny

T = TypeVar("T")


@workflow
def catalogue(creature: Value[Creature]) -> Value[Entry]:
    picture = creature >> draft(Picture, "Draw it")
    card = join(creature=creature, picture=picture) >> draft(Card, "Rate it")
    assert_type(card, Value[Card])
    assert_type(join(creature, picture, card), Value[tuple[Creature, Picture, Card]])
    _ = card >> act(log)
    return join(creature, picture, card).into(Entry)


assert_type(catalogue, Agentic[Creature, Entry])
assert_type(draft(Creature, "") >> catalogue.map(lambda e: e.card), Agentic[Contract, Card])
assert_type(identity(list[Creature]) >> each(catalogue), Agentic[list[Creature], list[Entry]])


@workflow
def every_kind_of_line(pun: Value[Pun]) -> Value[Joke]:
    word = pun.map(lambda p: p.word)
    size = word.map(len, name="size")
    assert_type(size, Value[int])
    assert_type(pun >> arr(punchline) >> arr(str.upper), Value[str])
    assert_type(pun >> (arr(punchline) >> arr(len)), Value[int])
    assert_type(pun.map(same), Value[Pun])
    assert_type(pun >> judge(funny), Value[YesNo])
    assert_type(size >> act(find_order, using=DB), Value[Order | None])
    assert_type(join(word, size).into(lambda w, n: [w] * n), Value[list[str]])
    assert_type(join(join(word, size), pun).map(lambda both: both[0][1]), Value[int])
    assert_type(join(word, word >> draft(str, "")).into(Joke), Value[Joke])
    assert_type((pun >> together(arr(punchline), draft(str, ""))).into(Joke), Value[Joke])
    assert_type(word >> act(search) >> choose(arr(len), arr(len)), Value[int])
    assert_type(pun >> identity(Joke).branch(is_short), Value[Either[Joke, Joke]])
    eight = join(word, size, word, size, word, size, word, pun)
    assert_type(eight, Value[tuple[str, int, str, int, str, int, str, Pun]])
    assert_type(join(pun, pun.map(make_plain)).into(lambda p, _: p), Value[Pun])
    return pun


@workflow
def named_joins(tree: Value[Tree]) -> Value[str]:
    price = tree.map(lambda t: t.price)
    assert_type(price, Value[Money])
    assert_type(join(tree=tree), Value[dict[str, Contract]])
    inner = join(price=price, children=tree.map(lambda t: t.children))
    spread: dict[str, Value[Contract]] = {"price": price, "tree": tree}
    _ = join(**spread) >> judge(funny)
    return join(inner=inner, pair=join(tree, price), a=tree, values=tree) >> draft(str, "")


@workflow
def inside_each(topic: Value[str]) -> Value[list[tuple[Joke, str]]]:
    @workflow
    def explain(joke: Value[Joke]) -> Value[tuple[Joke, str]]:
        return join(joke, join(topic=topic, joke=joke) >> draft(str, "Explain it"))

    return topic >> draft(list[Pun], "Tell some") >> each(explain)


@workflow
def inside_route(topic: Value[str]) -> Value[str | Picture]:
    @workflow
    def retell(joke: Value[DadJoke]) -> Value[str]:
        return join(topic, joke).into(lambda t, j: t + j.setup)

    @workflow
    def illustrate(joke: Value[OneLiner | KnockKnock]) -> Value[Picture]:
        return join(topic=topic, joke=joke) >> draft(Picture, "Draw it")

    told = topic >> draft(BetterJoke, "Tell one")
    return told >> route(when(DadJoke) >> retell, when(OneLiner | KnockKnock) >> illustrate)


@workflow
def inside_a_tool(creature: Value[Creature]) -> Value[Fossil]:
    @workflow
    def sites(country: Value[str]) -> Value[Either[str, list[Fossil]]]:
        return join(creature, country).into(lambda c, where: f"{c.name} in {where}") >> act(search)

    return creature >> draft(Fossil, "Find one", tools=[tool("sites", "By country", str, sites)])


def drawn(subject: Value[Contract], style: str) -> Value[Picture]:
    """A plain function adds its lines to the workflow that calls it."""
    return subject >> draft(Picture, f"Draw it in {style}")


@workflow
def built_by_python(joke: Value[Joke]) -> Value[Picture]:
    """What is known when the flow is built may decide its lines."""
    pictures = [drawn(joke, style) for style in ("ink", "oil")]
    best: Value[Picture] | None = None
    for picture in pictures:
        best = picture if best is None else join(a=best, b=picture) >> draft(Picture, "Pick")
    if pictures and best is not None and best is not pictures[0]:
        return best
    return drawn(joke, f"{len(pictures)} styles")


@workflow
def not_placeholders(joke: Value[Joke], style: Value[str] | None = None) -> Value[Joke]:
    """A name that a placeholder also has, or once had, may hold a real value."""
    kept = None
    kept = joke if style is None else kept
    text = joke.map(lambda joke: f"{joke}" if joke == Joke("", "") else str(joke))
    lengths = [len(text) for text in ("a", "b") if text]
    step = arr(punchline) >> arr(str.upper).map(lambda upper: upper * len(lengths))
    print(step, lengths)

    def any_of(*values: Value[str]) -> bool:
        return bool(values)

    return joke if kept is None or any_of(text) else kept


def twice(step: Agentic[T, T], show: Callable[[T], str]) -> Agentic[T, str]:
    @workflow
    def both(value: Value[T]) -> Value[str]:
        return (value >> step >> step).map(show)

    return both


assert_type(twice(identity(Joke), punchline), Agentic[Joke, str])
from_a_lambda: Agentic[Joke, str] = workflow(lambda joke: joke >> arr(punchline))


def play(game: Game) -> Either[Game, str]:
    return Right("over") if game.ended else Left(game)


def hand_back_a_pun(joke: Joke) -> Left[Pun] | Right[int]:
    raise NotImplementedError


assert_type(loop(arr(play)), Agentic[Game, str])
assert_type(loop(identity(Joke).branch(is_short).left(draft(Joke, ""))), Agentic[Joke, Joke])
revised: Agentic[Joke, Joke] = loop(draft(Joke, "Improve it").gate(0.9, funny))
narrower_rounds: Agentic[Joke, int] = loop(arr(hand_back_a_pun))
polish = loop(draft(Joke, "Improve it").gate(0.9, funny))
assert_type(draft(Joke, "") >> polish >> arr(punchline), Agentic[Contract, str])


@workflow
def inside_a_loop(topic: Value[str]) -> Value[Joke]:
    @workflow
    def revise(joke: Value[Joke]) -> Value[Either[Joke, Joke]]:
        return join(topic=topic, joke=joke) >> draft(Joke, "Improve it").gate(0.9, funny)

    return topic >> draft(Joke, "Tell one") >> loop(revise)


@recursive
def delegate(again: Agentic[str, Fossil]) -> Agentic[str, Fossil]:
    return draft(Fossil, "Find it", tools=[tool("ask", "Hand on a part", str, again)])


@recursive
def count_nodes(again: Agentic[Tree, int]) -> Agentic[Tree, int]:
    @workflow
    def count(tree: Value[Tree]) -> Value[int]:
        return (tree.map(lambda t: t.children) >> each(again)).map(lambda sizes: 1 + sum(sizes))

    return count


assert_type(delegate, Agentic[str, Fossil])
assert_type(count_nodes, Agentic[Tree, int])
