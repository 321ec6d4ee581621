"""Correct flows. Few are annotated, so that `assert_type` tests what is inferred."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, assert_type

from pydantic import Field, HttpUrl, JsonValue, SecretStr

from agentic import (
    Agentic,
    Case,
    Choice,
    Contract,
    Document,
    Either,
    Image,
    Items,
    Questions,
    Score,
    Tool,
    act,
    arr,
    ask,
    choice,
    choose,
    draft,
    each,
    identity,
    judge,
    or_else,
    repeat_until,
    route,
    score,
    split,
    together,
    tool,
    wait_for,
    when,
    yes_no,
)

from .domain import (
    DB,
    BetterJoke,
    Bone,
    Box,
    Card,
    Classified,
    Creature,
    DadJoke,
    Drawable,
    Entry,
    Fossil,
    Game,
    Groan,
    Joke,
    Kind,
    KnockKnock,
    Money,
    Nest,
    OneLiner,
    Order,
    Picture,
    Pun,
    Review,
    ReviewModel,
    Stat,
    Tree,
    count_orders,
    find_order,
    is_short,
    join,
    log,
    parse,
    print_board,
    punchline,
    same,
    search,
)

# Drafts
joke = draft(Joke, "Tell a joke")
jokes = draft(list[Joke], "Tell ten jokes")
text = draft(str, "Say something")
convert = draft(BetterJoke, "Pick its best shape")
picture = draft(Picture, "Draw it")
card = draft(Card, "Make a card")
assert_type(joke, Agentic[Contract, Joke])
assert_type(convert, Agentic[Contract, BetterJoke])
assert_type(draft(DadJoke | OneLiner, ""), Agentic[Contract, DadJoke | OneLiner])
assert_type(draft(Annotated[int, Field(ge=1)], ""), Agentic[Contract, int])
assert_type(draft(Stat, ""), Agentic[Contract, int])
assert_type(draft(Literal["a", "b"], ""), Agentic[Contract, Literal["a", "b"]])
assert_type(draft(Fossil, ""), Agentic[Contract, Fossil])
assert_type(draft(Bone, ""), Agentic[Contract, Bone])
assert_type(draft(Money, ""), Agentic[Contract, Money])
assert_type(draft(Box[Joke], ""), Agentic[Contract, Box[Joke]])
assert_type(identity(Nest[int]) >> joke, Agentic[Nest[int], Joke])
assert_type(draft(Tree, "") >> joke, Agentic[Contract, Joke])
assert_type(draft(HttpUrl, ""), Agentic[Contract, HttpUrl])
assert_type(identity(Contract) >> joke, Agentic[Contract, Joke])
assert_type(identity(Box[Drawable]) >> joke, Agentic[Box[Drawable], Joke])
assert_type(identity(Path) >> joke, Agentic[Path, Joke])
assert_type(identity(SecretStr) >> joke, Agentic[SecretStr, Joke])
assert_type(identity(dict[str, object]) >> joke, Agentic[dict[str, object], Joke])
assert_type(identity(tuple[Image, Document]) >> joke, Agentic[tuple[Image, Document], Joke])
assert_type(draft(set[str], ""), Agentic[Contract, set[str]])
assert_type(draft(dict[str, Joke], ""), Agentic[Contract, dict[str, Joke]])
assert_type(draft(dict[str, Any], ""), Agentic[Contract, dict[str, Any]])
assert_type(draft(dict[str, object], ""), Agentic[Contract, dict[str, object]])
assert_type(draft(list[Any], ""), Agentic[Contract, list[Any]])
assert_type(draft(list[JsonValue], ""), Agentic[Contract, list[JsonValue]])
assert_type(draft(list[Kind | None], ""), Agentic[Contract, list[Kind | None]])
assert_type(draft(tuple[bool, datetime], ""), Agentic[Contract, tuple[bool, datetime]])
assert_type(draft(Joke, "", model="fast").named("quick", "A note"), Agentic[Contract, Joke])
assert_type(joke >> wait_for(bool, "Publish it?"), Agentic[Contract, bool])

# Functions
line = arr(punchline)
assert_type(line, Agentic[Joke, str])
assert_type(draft(Pun, "") >> line, Agentic[Contract, str])
assert_type(act(print_board), Agentic[Game, Game])
assert_type(act(search), Agentic[str, Either[str, list[Fossil]]])
assert_type(act(find_order, using=DB), Agentic[int, Order | None])
assert_type(act(count_orders, using=DB), Agentic[str, int])
assert_type(text >> arr(partial(join, "Dear ")), Agentic[Contract, str])
assert_type(text >> arr(len), Agentic[Contract, int])
assert_type(text >> arr(parse) >> act(log), Agentic[Contract, None])
assert_type(joke.map(lambda j: j.setup).map(lambda s: len(s)), Agentic[Contract, int])
assert_type(joke.map(punchline).map(str.upper), Agentic[Contract, str])
assert_type(joke.map(same), Agentic[Contract, Joke])
assert_type(joke.branch(is_short), Agentic[Contract, Either[Joke, Joke]])
assert_type(joke.branch(lambda j: j.setup == ""), Agentic[Contract, Either[Joke, Joke]])

# Questions
funny = yes_no("Is it funny?")
groan = score(Groan, "How loud is the groan?")
assert_type(groan, Questions[Score[Groan]])
assert_type(judge(ask(funny, groan).into(Review)), Agentic[Contract, Review])
assert_type(judge(funny.map(lambda answer: answer.yes)), Agentic[Contract, float])
assert_type(judge(choice(Literal["a", "b"], "")), Agentic[Contract, Choice[Literal["a", "b"]]])
as_model = ask(funny, groan).into(lambda f, g: ReviewModel(funny=f, groan=g))
assert_type(as_model, Questions[ReviewModel])
assert_type(jokes.keep(0.7, funny), Agentic[Contract, list[Joke]])

# Eithers
gated = identity(Joke).gate(0.9, yes_no("Is it fit for children?"))
kid_friendly = gated >> choose(draft(Joke, "Make it gentler"), identity(Joke))
assert_type(gated, Agentic[Joke, Either[Joke, Joke]])
assert_type(kid_friendly, Agentic[Joke, Joke])
assert_type(gated >> choose(joke, line), Agentic[Joke, Joke | str])
assert_type(gated >> joke, Agentic[Joke, Joke])
assert_type(gated.left(line), Agentic[Joke, Either[str, Joke]])
assert_type(gated.right(convert), Agentic[Joke, Either[Joke, BetterJoke]])

# Side by side
pair = together(joke, picture)
exhibit = together(identity(Creature), picture, card).named("exhibit").into(Entry)
assert_type(pair, Agentic[Contract, tuple[Joke, Picture]])
assert_type(exhibit, Agentic[Creature, Entry])
assert_type(together(picture, identity(Creature)), Agentic[Creature, tuple[Picture, Creature]])
assert_type(together(line, identity(Pun)), Agentic[Pun, tuple[str, Pun]])
assert_type(identity(Creature).alongside(judge(choice(Kind, ""))), Agentic[Creature, Classified])
assert_type(pair.first(line), Agentic[Contract, tuple[str, Picture]])
assert_type(pair.second(convert), Agentic[Contract, tuple[Joke, BetterJoke]])
assert_type(pair >> split(line, card), Agentic[Contract, tuple[str, Card]])
assert_type(split(line, exhibit), Agentic[tuple[Joke, Creature], tuple[str, Entry]])
assert_type(draft(Bone, "") >> split(text, joke), Agentic[Contract, tuple[str, Joke]])
eight = together(text, joke, card, picture, text, joke, card, line)
assert_type(eight, Agentic[Joke, tuple[str, Joke, Card, Picture, str, Joke, Card, str]])
nested = together(together(line, text).map(lambda p: p[0]), card).map(lambda p: p[1].speed)
assert_type(nested, Agentic[Joke, int])

# Lists and loops
assert_type(jokes >> each(convert), Agentic[Contract, list[BetterJoke]])
assert_type(draft(list[Pun], "") >> each(line), Agentic[Contract, list[str]])
assert_type(jokes >> together(each(line), card), Agentic[Contract, tuple[list[str], Card]])
assert_type(jokes >> together(each(line), arr(len)), Agentic[Contract, tuple[list[str], int]])
game = repeat_until(lambda g: g.ended, draft(Game, "Make a move") >> act(print_board))
assert_type(game, Agentic[Game, Game])
rated = judge(funny)
polish = (
    identity(Joke).alongside(rated)
    >> repeat_until(lambda r: r[1].yes >= 0.8, draft(Joke, "Improve it").alongside(rated))
).map(lambda r: r[0])
assert_type(polish, Agentic[Joke, Joke])

# Routes
by_shape = route(
    when(DadJoke) >> joke,
    when(OneLiner) >> identity(OneLiner).map(lambda o: o.line),
    when(KnockKnock) >> joke >> line,
)
assert_type(when(Joke) >> line, Case[Joke, str])
assert_type(convert >> by_shape, Agentic[Contract, Joke | str])
by_word = route(when(Literal["a"]) >> joke, when(Literal["b"]) >> picture)
assert_type(draft(Literal["a", "b"], "") >> by_word, Agentic[Contract, Joke | Picture])
by_kind = route(when(Literal[Kind.DINOSAUR]) >> joke, when(Kind) >> card)
assert_type(draft(Kind, "") >> by_kind, Agentic[Contract, Joke | Card])
if_any = route(when(None) >> text, when(Joke) >> line)
assert_type(draft(Joke | None, "") >> if_any, Agentic[Contract, str])
assert_type(joke >> route(when(Pun) >> card, when(Joke) >> line), Agentic[Contract, Card | str])

# Failures
assert_type(joke.retry(3, on=(OSError, ValueError), delay=1).timeout(5), Agentic[Contract, Joke])
assert_type(joke.catch(OSError), Agentic[Contract, Either[OSError, Joke]])
assert_type(joke.catch(OSError) >> choose(text, line), Agentic[Contract, str])
assert_type(each(joke.catch(OSError)), Agentic[Items[Contract], list[Either[OSError, Joke]]])
assert_type(or_else(text.timeout(5).retry(3), line), Agentic[Joke, str])
assert_type(or_else(joke, line, on=OSError), Agentic[Joke, Joke | str])

# Tools
tools = [
    tool("search", "Find fossils", str, act(search)),
    tool("order", "Find an order", int, act(find_order, using=DB)),
    tool("vet", "Vet a source", str, judge(yes_no("Is it reliable?"))),
    tool("punchlines", "Take the punchlines", list[Joke], each(line)),
]
research = draft(Creature, "Look this one up", tools=tools)
assert_type(tool("research", "A sub-agent", str, research), Tool)

# An expected type must help inference, never break it.
declared_input: Agentic[None, Joke] = joke >> kid_friendly
declared_into: Agentic[Creature, Entry] = together(identity(Creature), picture, card).into(Entry)
declared_loop: Agentic[Game, Game] = repeat_until(lambda g: g.ended, draft(Game, ""))
declared_each: Agentic[list[Joke], list[BetterJoke]] = each(convert)
declared_inside: Agentic[list[Joke], tuple[list[Joke], Card]] = together(each(draft(Pun, "")), card)
declared_lambda: Agentic[Joke, str] = arr(lambda j: j.setup)
declared_route: Agentic[BetterJoke, Joke] = route(
    when(DadJoke | OneLiner) >> joke, when(KnockKnock) >> joke
)

T = TypeVar("T", bound=Contract)


def checked(flow: Agentic[str, T], fix: Agentic[T, T], keep: Agentic[T, T]) -> Agentic[str, T]:
    """A user's own generic combinator."""
    return flow.gate(0.9, funny) >> choose(fix, keep)


def repeated(steps: Sequence[Agentic[Joke, Joke]], *, gently: bool) -> Agentic[Joke, Joke]:
    """A chain that is built in a loop."""
    flow = identity(Joke)
    for step in steps:
        flow >>= step
    return flow >> (kid_friendly if gently else joke)
