"""Mistakes that types alone cannot show. Only mypy with the plugin has to see these."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownVariableType=false, reportUnknownMemberType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false
# mypy: disable-error-code="var-annotated"

from typing import Literal

from agentic import (
    Runtime,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    route,
    split,
    together,
    tool,
    wait_for,
    when,
)

from .domain import (
    Box,
    Button,
    Crate,
    DadJoke,
    Drawable,
    Holder,
    HolderChild,
    Joke,
    OneLiner,
    Picture,
    Plain,
    Shelf,
    Slot,
    log,
    make_plain,
    parse,
    parse_all,
    publish,
    punchline,
    save_answer,
    search,
)
from .wired_flows import card, exhibit, funny, joke, line, pair, picture, text

any_into_step = text >> arr(parse) >> exhibit  # type: ignore[agentic-any]
any_from_lambda = text.map(lambda s: parse(s)) >> exhibit  # type: ignore[agentic-any]
any_into_draft = arr(parse) >> joke  # type: ignore[agentic-any]
any_into_function = arr(parse).map(punchline)  # type: ignore[agentic-any]
any_half = together(joke, arr(parse)) >> split(line, line)  # type: ignore[agentic-any]
any_side = text.branch(str.isupper).right(arr(parse)) >> choose(joke, line)  # type: ignore[agentic-any]
any_item = arr(parse_all) >> each(line)  # type: ignore[agentic-any]
lambda_in_arr = joke >> arr(lambda j: j.nope)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
identity_as_argument = pair.first(identity(Picture))  # type: ignore[agentic-wiring]

async_arr = arr(search)  # type: ignore[agentic-async]
async_map = text.map(search)  # type: ignore[agentic-async]
async_lambda = text.map(lambda query: search(query))  # type: ignore[agentic-async]
async_into = pair.into(publish)  # type: ignore[agentic-async]
async_answer = funny.map(save_answer)  # type: ignore[agentic-async]

field = draft(Holder, "")  # type: ignore[agentic-contract]
field_inherited = draft(HolderChild, "")  # type: ignore[agentic-contract]
field_deep = draft(list[Shelf], "")  # type: ignore[agentic-contract]
field_generic = draft(Box[Plain], "")  # type: ignore[agentic-contract]
field_of_typed_dict = draft(Crate, "")  # type: ignore[agentic-contract]
field_of_named_tuple = draft(Slot, "")  # type: ignore[agentic-contract]
field_function = draft(Button, "")  # type: ignore[agentic-contract]
dict_value = draft(dict[str, Plain], "")  # type: ignore[agentic-contract]
written_protocol = draft(Box[Drawable], "")  # type: ignore[agentic-contract]
written_exception = draft(OSError, "")  # type: ignore[agentic-contract]
_held = arr(make_plain).map(Holder)
field_in_input = _held >> joke  # type: ignore[agentic-contract]
field_in_half = together(joke, _held) >> split(line, joke)  # type: ignore[agentic-contract]
field_in_item = each(_held) >> each(joke)  # type: ignore[agentic-contract]
field_in_shared_input = together(identity(Holder), joke)  # type: ignore[agentic-contract]
field_in_case = when(Holder) >> joke  # type: ignore[agentic-contract]
field_gated = _held.gate(0.9, funny)  # type: ignore[agentic-contract]
field_kept = each(_held).keep(0.9, funny)  # type: ignore[agentic-contract]
field_in_tool_input = tool("t", "", Holder, act(log))  # type: ignore[agentic-contract]
field_in_tool_output = tool("t", "", Joke, _held)  # type: ignore[agentic-contract]
field_in_answer = wait_for(Holder, "")  # type: ignore[agentic-contract]
field_in_run = Runtime().run_sync(joke, [Holder(Plain())])  # type: ignore[agentic-contract]
quoted_type = draft("Joke", "")  # type: ignore[agentic-contract]

route_duplicate = route(when(DadJoke) >> joke, when(DadJoke) >> picture)  # type: ignore[agentic-route]
route_overlap = route(when(DadJoke | OneLiner) >> joke, when(OneLiner) >> picture)  # type: ignore[agentic-route]
route_duplicate_literal = route(when(Literal["a", "b"]) >> joke, when(Literal["a"]) >> card)  # type: ignore[agentic-route]
route_alike = route(when(list[int]) >> joke, when(list[str]) >> picture)  # type: ignore[agentic-route]
