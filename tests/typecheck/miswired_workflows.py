"""Workflows, loops and recursive flows that are wired wrongly, one mistake on each marked line."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownVariableType=false, reportUnknownMemberType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false
# pyright: reportUnusedVariable=false
# mypy: disable-error-code="var-annotated"
# ruff: noqa: F841

from agentic import (
    Agentic,
    Either,
    Value,
    act,
    arr,
    choose,
    draft,
    each,
    join,
    loop,
    recursive,
    route,
    tool,
    when,
    workflow,
)

from .domain import (
    BetterJoke,
    Card,
    Creature,
    DadJoke,
    Entry,
    Joke,
    OneLiner,
    Picture,
    Plain,
    is_short,
    make_plain,
    punchline,
    search,
)
from .wired_flows import funny, line
from .wired_workflows import catalogue, count_nodes, play


def lines(joke: Value[Joke], jokes: Value[list[Joke]], maybe: Value[Joke | None]) -> None:
    text = joke >> line
    line_of_another_type = text >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_with_a_bad_second_step = joke >> line >> catalogue  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_of_a_list = jokes >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_of_no_list = joke >> each(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_of_an_optional = maybe >> line  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
    line_of_an_either = text >> act(search) >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_of_no_either = join(joke, joke) >> choose(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_with_no_contract = joke.map(make_plain) >> draft(str, "")  # type: ignore[agentic-contract]  # pyright: ignore[reportOperatorIssue]
    line_with_a_function = joke >> punchline  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_with_questions = joke >> funny  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_with_two_values = joke >> text  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_backwards = line >> joke  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    line_of_a_constant = Joke("", "") >> line  # type: ignore[operator]  # pyright: ignore[reportOperatorIssue]
    value_mapped_by_another_type = text.map(punchline)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    value_mapped_to_no_field = joke.map(lambda j: j.title)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    value_mapped_by_a_flow = joke.map(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    value_as_a_flow = each(joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]


def joins(creature: Value[Creature], picture: Value[Picture], card: Value[Card]) -> None:
    plain = creature.map(lambda _: Plain())
    join_in_the_wrong_order = join(picture, creature, card).into(Entry)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    join_of_too_few = join(creature, picture).into(Entry)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    join_of_too_many = join(picture, card).into(Picture)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    join_for_a_short_lambda = join(picture, card).into(lambda p: p)  # type: ignore[arg-type, misc]  # pyright: ignore[reportArgumentType]
    join_for_a_step_of_one = join(creature, card) >> catalogue  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    join_of_one = join(creature)  # type: ignore[agentic-wiring]  # pyright: ignore[reportCallIssue]
    join_of_nine = join(card, card, card, card, card, card, card, card, card)  # type: ignore[agentic-wiring]  # pyright: ignore[reportCallIssue]
    join_of_a_constant = join(creature, Picture(""))  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    join_of_a_flow = join(creature, catalogue)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    join_of_a_list = join([creature, creature], card)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    join_half_named = join(creature, card=card)  # type: ignore[agentic-wiring]  # pyright: ignore[reportCallIssue]
    named_join_of_a_constant = join(creature=creature, style="ink")  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    named_join_with_no_contract = join(creature=creature, plain=plain)  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
    named_join_into_a_record = join(creature=creature, picture=picture, card=card).into(Entry)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
    named_join_for_a_record = join(name=picture) >> catalogue  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    value_into_a_record = creature.into(Entry)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]


def placeholders(joke: Value[Joke], jokes: Value[list[Joke]], size: Value[int]) -> None:
    placeholder_field = joke.setup  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    placeholder_as_an_argument = punchline(joke)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    placeholder_in_a_record = Card(size)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    placeholder_as_an_instruction = draft(str, joke >> line)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    placeholder_iterated = [(one, 1) for one in jokes]  # type: ignore[attr-defined]  # pyright: ignore[reportGeneralTypeIssues]
    placeholder_indexed = jokes[0]  # type: ignore[index]  # pyright: ignore[reportIndexIssue]
    placeholder_measured = len(jokes)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    placeholder_added = size + 1  # type: ignore[operator]  # pyright: ignore[reportOperatorIssue]
    placeholder_ordered = size > 1  # type: ignore[operator]  # pyright: ignore[reportOperatorIssue]
    placeholder_gated = joke.gate(0.9, funny)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]


@workflow
def placeholder_in_an_if(joke: Value[Joke]) -> Value[Joke]:
    if joke.map(is_short):  # type: ignore[agentic-placeholder]  # pyright: ignore[reportGeneralTypeIssues]
        return joke
    return joke >> draft(Joke, "Shorten it")


@workflow
def placeholder_in_a_conditional(joke: Value[Joke]) -> Value[Joke]:
    short = joke.map(is_short)
    return joke if short else joke >> draft(Joke, "Shorten it")  # type: ignore[agentic-placeholder]  # pyright: ignore[reportGeneralTypeIssues]


@workflow
def placeholder_tested_for_none(joke: Value[Joke | None]) -> Value[Joke | None]:
    if joke is None:  # type: ignore[agentic-placeholder]  # pyright: ignore[reportUnnecessaryComparison]
        raise ValueError
    return joke


@workflow
def placeholder_negated(short: Value[bool]) -> Value[bool]:
    assert not short  # type: ignore[agentic-placeholder]  # pyright: ignore[reportGeneralTypeIssues]
    return short


@workflow
def inner_workflows(topic: Value[str]) -> Value[str]:
    @workflow
    def explain(joke: Value[Joke]) -> Value[str]:
        outer_value_of_another_type = topic >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
        return join(topic=topic, joke=joke) >> draft(str, "")

    @workflow
    def unreadable(joke: Value[Joke]) -> Value[Plain]:
        return joke.map(make_plain)

    told = topic >> draft(BetterJoke, "")
    dad, one = when(DadJoke) >> draft(str, ""), when(OneLiner) >> draft(str, "")
    inner_each_of_other_items = topic >> draft(list[Card], "") >> each(explain)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    inner_case_of_another_type = when(OneLiner) >> explain  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
    inner_route_with_a_missing_case = told >> route(dad, one)  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
    inner_tool_of_another_input = tool("explain", "", str, explain)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
    inner_tool_with_no_contract = tool("unreadable", "", Joke, unreadable)  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
    inner_workflow_called = explain(topic)  # type: ignore[operator]  # pyright: ignore[reportCallIssue]
    return topic


@workflow
def workflow_returns_another_type(joke: Value[Joke]) -> Value[Picture]:
    return joke >> line  # type: ignore[return-value]  # pyright: ignore[reportReturnType]


@workflow
def workflow_returns_a_flow(joke: Value[Joke]) -> Value[str]:
    return line  # type: ignore[return-value]  # pyright: ignore[reportReturnType]


@workflow
def workflow_returns_a_tuple(joke: Value[Joke]) -> Value[tuple[Joke, str]]:
    return joke, joke >> line  # type: ignore[return-value]  # pyright: ignore[reportReturnType]


@workflow  # type: ignore[agentic-wiring, arg-type]  # pyright: ignore[reportArgumentType]
def workflow_takes_no_value(joke: Joke) -> Value[str]:
    raise NotImplementedError


@workflow  # type: ignore[agentic-wiring, arg-type]  # pyright: ignore[reportArgumentType]
def workflow_gives_no_value(joke: Value[Joke]) -> str:
    raise NotImplementedError


@workflow  # type: ignore[agentic-wiring, arg-type]  # pyright: ignore[reportArgumentType]
def workflow_of_two_inputs(joke: Value[Joke], card: Value[Card]) -> Value[Joke]:
    return joke


@workflow  # type: ignore[agentic-async, arg-type]  # pyright: ignore[reportArgumentType]
async def workflow_is_async(joke: Value[Joke]) -> Value[Joke]:
    return joke


@recursive  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportArgumentType]
def recursive_gives_another_type(again: Agentic[Joke, Joke]) -> Agentic[Joke, str]:
    return again >> line


@recursive  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportArgumentType]
def recursive_takes_another_type(again: Agentic[Joke, str]) -> Agentic[Card, str]:
    return draft(Joke, "") >> again


@recursive  # type: ignore[agentic-wiring, arg-type]  # pyright: ignore[reportArgumentType]
def recursive_over_values(joke: Value[Joke]) -> Value[str]:
    return joke >> line


@recursive
def recursive_call_of_another_type(again: Agentic[Joke, str]) -> Agentic[Joke, str]:
    return line >> again  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]


def sends_back_a_card(joke: Joke) -> Either[Card, str]:
    raise NotImplementedError


workflow_of_plain_values = workflow(punchline)  # type: ignore[agentic-wiring, arg-type]  # pyright: ignore[reportArgumentType]
recursive_of_plain_values = recursive(punchline)  # type: ignore[agentic-wiring, arg-type]  # pyright: ignore[reportArgumentType]
workflow_of_a_flow = workflow(line)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
workflow_after_another_type = line >> catalogue  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
recursive_after_another_type = line >> count_nodes  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
loop_with_no_either = loop(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
loop_of_a_function = loop(play)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
loop_sends_back_another_type = loop(arr(sends_back_a_card))  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
loop_with_swapped_sides = loop(line.catch(ValueError))  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
loop_after_another_type = line >> loop(arr(play))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
loop_before_another_type = loop(arr(play)) >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
