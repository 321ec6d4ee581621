"""Flows that are wired wrongly, one mistake on each line."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownVariableType=false, reportUnknownMemberType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false
# mypy: disable-error-code="var-annotated"

from typing import Literal

from agentic import (
    Agentic,
    Codec,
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
    MAILER,
    BetterJoke,
    Creature,
    DadJoke,
    Db,
    Entry,
    Game,
    Joke,
    Kind,
    Money,
    OneLiner,
    Picture,
    Plain,
    Pun,
    Review,
    ReviewModel,
    count,
    count_orders,
    find_order,
    is_known,
    is_short,
    join,
    log,
    make_plain,
    print_board,
    punchline,
    same,
    search,
)
from .wired_flows import (
    by_shape,
    card,
    convert,
    exhibit,
    funny,
    gated,
    groan,
    joke,
    jokes,
    kid_friendly,
    line,
    pair,
    picture,
    text,
)

seq_wrong = picture >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_base_for_subclass = joke >> identity(Pun)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_list_for_item = jokes >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_item_for_list = joke >> arr(count)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_union_for_member = draft(Joke | Picture, "") >> line  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
seq_optional = draft(Joke | None, "") >> line  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
seq_bare_function = joke >> punchline  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_function_first = punchline >> text  # type: ignore[operator]  # pyright: ignore[reportOperatorIssue]
seq_identity = picture >> identity(Joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_middle = joke >> line >> line >> text  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_named = picture.named("draw") >> line.named("end")  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
seq_declared_output: Agentic[None, Picture] = joke >> line  # type: ignore[operator]  # pyright: ignore[reportAssignmentType]
seq_declared_input: Agentic[Creature, Joke] = kid_friendly  # type: ignore[assignment]  # pyright: ignore[reportAssignmentType]
op_and = picture & card  # type: ignore[operator]  # pyright: ignore[reportOperatorIssue]
op_or = joke | kid_friendly  # type: ignore[operator]  # pyright: ignore[reportOperatorIssue]
op_star = line * line  # type: ignore[operator]  # pyright: ignore[reportOperatorIssue]

each_not_list = joke >> each(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
each_wrong_item = jokes >> each(exhibit)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
each_str = text >> each(joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
each_pair = pair >> each(joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
each_dict = draft(dict[str, Joke], "") >> each(joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
each_nested = draft(list[list[Joke]], "") >> each(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
each_function = each(punchline)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
each_identity = jokes >> each(identity(Picture))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]

together_differ = together(line, exhibit)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
together_third_differs = together(line, card, exhibit)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
together_fed = picture >> together(line, card)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
together_one = together(joke)  # type: ignore[call-overload]  # pyright: ignore[reportCallIssue]
together_list = together([joke, card])  # type: ignore[call-overload]  # pyright: ignore[reportCallIssue]
together_function = together(joke, punchline)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
together_pair_for_item = pair >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
alongside_wrong = picture.alongside(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
alongside_questions = joke.alongside(funny)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]

split_not_pair = joke >> split(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_first_half = together(picture, joke) >> split(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_second_half = pair >> split(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_swapped = together(picture, joke) >> split(line, identity(Picture))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_triple = together(joke, joke, joke) >> split(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_list = jokes >> split(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_either = gated >> split(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_nested = together(joke, pair) >> split(line, split(line, line))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
split_in_each = jokes >> each(pair) >> each(split(line, line))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
first_wrong = together(picture, joke).first(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
first_not_pair = joke.first(line)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
first_triple = together(joke, joke, joke).first(line)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
first_either = gated.first(line)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
second_wrong = pair.second(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
second_not_pair = joke.second(line)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]

into_swapped = together(identity(Creature), card, picture).into(Entry)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
into_too_few = together(identity(Creature), picture).into(Entry)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
into_too_many = together(text, text, text).into(join)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
into_nested = together(together(identity(Creature), picture), card).into(Entry)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
into_not_tuple = joke.into(Entry)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
into_keywords_only = together(judge(funny), judge(groan)).into(ReviewModel)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
into_lambda_attribute = pair.into(lambda j, p: p.setup)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]

choose_not_either = joke >> choose(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
choose_pair = together(joke, joke) >> choose(line, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
choose_union = draft(Joke | Picture, "") >> choose(line, card)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
choose_left_side = gated >> choose(exhibit, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
choose_right_side = gated >> choose(line, exhibit)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
choose_swapped = gated.left(picture) >> choose(line, identity(Picture))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
choose_unhandled = gated >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
choose_output = gated >> choose(joke, picture) >> line  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
choose_in_split = together(joke, gated) >> split(line, choose(line, exhibit))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
left_wrong = gated.left(exhibit)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
left_not_either = joke.left(line)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
left_pair = pair.left(line)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
right_wrong = gated.right(exhibit)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
right_not_either = joke.right(line)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]

_dad, _one = when(DadJoke) >> joke, when(OneLiner) >> joke
_a, _b = when(Literal["a"]) >> joke, when(Literal["b"]) >> joke
_dinosaur, _other = when(Literal[Kind.DINOSAUR]) >> joke, when(Literal[Kind.OTHER]) >> joke
route_missing = convert >> route(when(DadJoke) >> joke, when(OneLiner) >> joke)  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
route_missing_declared: Agentic[BetterJoke, Joke] = route(_dad, _one)  # type: ignore[agentic-route]  # pyright: ignore[reportAssignmentType]
route_missing_member = draft(Kind, "") >> route(_dinosaur, _other)  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
route_missing_literal = draft(Literal["a", "b", "c"], "") >> route(_a, _b)  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
route_missing_none = draft(DadJoke | OneLiner | None, "") >> route(_dad, _one)  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
route_wrong_body = when(DadJoke) >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
route_wrong_input = joke >> by_shape  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
route_output = convert >> by_shape >> line  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
route_one_case = route(_dad)  # type: ignore[call-overload]  # pyright: ignore[reportCallIssue]
route_flow_for_case = route(_dad, joke)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
route_case_for_flow = convert >> _dad  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
route_value_for_type = when(Kind.OTHER)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

judge_forgotten = joke >> funny  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
judge_string = judge("Is it funny?")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
judge_answer_for_bool = judge(funny) >> identity(bool)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
keep_not_list = joke.keep(0.7, funny)  # type: ignore[agentic-wiring, misc]  # pyright: ignore[reportAttributeAccessIssue]
keep_score = jokes.keep(0.7, groan)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
keep_swapped = jokes.keep(funny, 0.7)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
keep_no_contract = each(arr(make_plain)).keep(0.7, funny)  # type: ignore[agentic-contract]  # pyright: ignore[reportAttributeAccessIssue]
gate_no_contract = arr(make_plain).gate(0.9, funny)  # type: ignore[agentic-contract]  # pyright: ignore[reportAttributeAccessIssue]
gate_choice = joke.gate(0.9, choice(Kind, ""))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
ask_strings = ask(yes_no(""), "Is it short?")  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
ask_swapped = ask(groan, funny).into(Review)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
ask_wrong_enum = ask(funny, score(Kind, "")).into(Review)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
ask_too_many = ask(funny, groan, funny).into(Review)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
ask_flow = ask(funny, judge(groan))  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
answer_attribute = funny.map(lambda answer: answer.chosen)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
choice_not_enum = choice(Joke, "")  # type: ignore[type-var]  # pyright: ignore[reportArgumentType]
score_not_enum = score(int, "")  # type: ignore[type-var]  # pyright: ignore[reportArgumentType]

loop_body = repeat_until(lambda j: True, line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
loop_attribute = repeat_until(lambda g: g.over, draft(Game, ""))  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
loop_upstream = joke >> repeat_until(lambda g: g.ended, act(print_board))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
loop_condition = repeat_until(is_short, act(print_board))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
loop_async_condition = repeat_until(is_known, kid_friendly)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
loop_swapped = repeat_until(kid_friendly, is_short)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]

inside_operand = joke >> identity(Joke).map(lambda j: j.nope)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
inside_together = together(joke, together(joke.map(lambda j: j.nope), card))  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
inside_case = route(_dad, when(OneLiner) >> each(line))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]

map_attribute = joke.map(lambda j: j.nope)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
map_input = picture.map(punchline)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
map_flow = joke.map(line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
map_pair = together(text, text).map(join)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
map_async_fed = text.map(search) >> joke  # type: ignore[agentic-async]  # pyright: ignore[reportOperatorIssue]
branch_attribute = joke.branch(lambda j: j.nope)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
branch_not_bool = joke.branch(punchline)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
branch_async = joke.branch(is_known)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
arr_async_fed = text >> arr(search) >> joke  # type: ignore[agentic-async]  # pyright: ignore[reportOperatorIssue]
arr_two_parameters = arr(join)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
act_input = joke >> act(search)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
act_output = act(is_known) >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
act_two_parameters = act(join)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType, reportCallIssue]
act_flow = act(joke)  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType, reportCallIssue]

key_forgotten = act(find_order)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType, reportCallIssue]
key_wrong = act(find_order, using=MAILER)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType, reportCallIssue]
key_wrong_sync = act(count_orders, using=MAILER)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType, reportCallIssue]
key_unwanted = act(search, using=DB)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType, reportCallIssue]
key_class = act(find_order, using=Db)  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType, reportCallIssue]
key_input = text >> act(find_order, using=DB)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]

contract_plain = draft(Plain, "")  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
contract_list = draft(list[Plain], "")  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
contract_union = draft(Joke | Plain, "")  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
contract_value_for_type = draft(Joke("", ""), "")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
contract_draft_input = arr(make_plain) >> joke  # type: ignore[agentic-contract]  # pyright: ignore[reportOperatorIssue]
contract_judge_input = arr(make_plain) >> judge(funny)  # type: ignore[agentic-contract]  # pyright: ignore[reportOperatorIssue]
contract_half = together(joke, arr(make_plain)) >> joke  # type: ignore[agentic-contract]  # pyright: ignore[reportOperatorIssue]
contract_wire = Codec(Plain, same, same)  # type: ignore[type-var]  # pyright: ignore[reportArgumentType]
contract_decoder = Codec(int, Money, str)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

tool_input = tool("t", "", int, act(search))  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
tool_input_no_contract = tool("t", "", Plain, act(log))  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
tool_output = tool("t", "", Joke, arr(make_plain))  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
tool_function = tool("t", "", str, search)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
tool_not_wrapped = draft(Joke, "", tools=[act(search)])  # type: ignore[list-item]  # pyright: ignore[reportArgumentType]
tool_not_listed = draft(Joke, "", tools=tool("t", "", str, act(search)))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

catch_unhandled = joke.catch(OSError) >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
catch_sides_swapped = joke.catch(OSError) >> choose(line, identity(OSError))  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
catch_other_error = joke.catch(OSError) >> choose(identity(KeyError), line)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
catch_not_error = joke.catch(Joke)  # type: ignore[type-var]  # pyright: ignore[reportArgumentType]
catch_instance = joke.catch(OSError())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
catch_interrupt = joke.catch(KeyboardInterrupt)  # type: ignore[type-var]  # pyright: ignore[reportArgumentType]
retry_output = picture.retry(3) >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
retry_fraction = joke.retry(0.5)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
retry_on_not_error = joke.retry(3, on=Joke)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
timeout_output = picture.timeout(5) >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
timeout_string = joke.timeout("5s")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
or_else_inputs_differ = or_else(line, exhibit)  # type: ignore[agentic-wiring]  # pyright: ignore[reportArgumentType]
or_else_output = or_else(joke, picture) >> line  # type: ignore[agentic-route]  # pyright: ignore[reportOperatorIssue]
or_else_value = or_else(text, "nothing")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
wait_no_contract = wait_for(Plain, "")  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
wait_input = arr(make_plain) >> wait_for(bool, "")  # type: ignore[agentic-contract]  # pyright: ignore[reportOperatorIssue]
wait_output = joke >> wait_for(bool, "") >> line  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
