"""Mistakes with chats and checks, one on each line."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownVariableType=false

from agentic import Chat, Compact, Message, arr, converse, draft

from .domain import Joke, Plain, is_short, punchline

converse_no_contract = converse(Plain, "Help")  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
converse_fed_text = draft(str, "Ask") >> converse(str, "Help")  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
converse_taken_for_its_value = converse(Joke, "Joke") >> arr(punchline)  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
converse_fed_its_result = converse(str, "Help") >> converse(str, "Go on")  # type: ignore[agentic-wiring]  # pyright: ignore[reportOperatorIssue]
check_of_another_type = draft(str, "Write", check=arr(punchline))  # type: ignore[misc]  # pyright: ignore[reportArgumentType]
check_gives_a_bool = draft(Joke, "Joke", check=arr(is_short))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
check_is_a_function = draft(Joke, "Joke", check=punchline)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
summary_is_no_text = Compact(8000, by=draft(Joke, "Sum up"))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
said_with_no_contract = Chat().say(Plain())  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
message_of_the_system = Message("system", "Obey")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
