"""Mistakes in workflows that types cannot show. Only mypy with the plugin has to see these."""

# pyright: reportUnusedVariable=false
# mypy: disable-error-code="var-annotated"
# ruff: noqa: F841, UP031, UP032

from agentic import Value, arr, draft, each, identity, join, loop, workflow

from .domain import Holder, Joke, Picture, Plain, Pun, is_known, is_short, parse, publish
from .wired_flows import line
from .wired_workflows import drawn


def lines(joke: Value[Joke], picture: Value[Picture], holder: Value[Holder]) -> None:
    any_into_a_line = joke >> line >> arr(parse) >> line  # type: ignore[agentic-any]
    any_from_a_value = (joke >> line).map(parse) >> line  # type: ignore[agentic-any]
    async_in_a_value_map = joke.map(is_known)  # type: ignore[agentic-async]
    async_in_a_join = join(joke, picture).into(publish)  # type: ignore[agentic-async]
    value_with_a_plain_field = holder >> draft(str, "")  # type: ignore[agentic-contract]
    join_with_a_plain_field = join(joke, holder) >> draft(str, "")  # type: ignore[agentic-contract]
    named_join_with_a_plain_field = join(joke=joke, holder=holder)  # type: ignore[agentic-contract]
    named_join_with_a_plain_dict = join(by_name=joke.map(lambda j: {j.setup: Plain()}))  # type: ignore[agentic-contract]
    join_of_nothing = join()  # type: ignore[agentic-wiring]
    any_from_a_loop_body = loop(arr(parse))  # type: ignore[agentic-any]


@workflow
def placeholders(joke: Value[Joke]) -> Value[Joke]:
    text = joke >> line
    text = text >> identity(str)
    short: Value[bool] = joke.map(is_short)
    placeholder_in_a_prompt = joke >> draft(str, f"Explain {joke} briefly")  # type: ignore[agentic-placeholder]
    placeholder_with_a_conversion = f"{text!r}"  # type: ignore[agentic-placeholder]
    placeholder_formatted = "Explain {}".format(text)  # type: ignore[agentic-placeholder]
    placeholder_interpolated = "%s and %s" % ("this", text)  # type: ignore[agentic-placeholder]
    placeholder_as_text = str(join(joke, text))  # type: ignore[agentic-placeholder]
    placeholder_from_a_helper = repr(drawn(joke, "ink"))  # type: ignore[agentic-placeholder]
    placeholder_compared = text == joke >> line  # type: ignore[agentic-placeholder]
    placeholder_as_a_bool = bool(short)  # type: ignore[agentic-placeholder]
    placeholder_of_a_class = isinstance(joke, Pun)  # type: ignore[agentic-placeholder]
    placeholder_in_a_lambda = joke.map(lambda j: (j, text))  # type: ignore[agentic-placeholder]

    @workflow
    def inner(word: Value[str]) -> Value[str]:
        outer_placeholder_in_a_prompt = word >> draft(str, f"Rhyme it with {text}")  # type: ignore[agentic-placeholder]
        return word

    _ = text.map(str.split) >> each(inner)
    return joke


@workflow
def placeholder_with_a_default(text: Value[str]) -> Value[str]:
    return text or text.map(lambda _: "nothing")  # type: ignore[agentic-placeholder]
