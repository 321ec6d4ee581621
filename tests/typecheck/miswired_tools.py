"""Mistakes in making a tool of a function, one on each line."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownVariableType=false

from agentic import act, tool

from .domain import DB, Db, Mailer, make_plain, search


def today() -> str:
    return ""


def stored(db: Db, topic: str) -> str:
    return topic


def mail(mailer: Mailer, to: str) -> None:
    return None


function_tool_result = tool(make_plain)  # type: ignore[agentic-contract]  # pyright: ignore[reportArgumentType]
function_tool_called = tool(today())  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
function_tool_flow = tool(act(search))  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
function_tool_other_key = tool(mail, using=DB)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
function_tool_no_dependency = tool(today, using=DB)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
function_tool_no_key = tool(stored, using=Db())  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
function_tool_errors = tool(today, errors=KeyError())  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
function_tool_approve = tool(today, approve=True)  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
flow_tool_key = tool("t", "", str, act(search), using=DB)  # type: ignore[call-overload]  # pyright: ignore[reportCallIssue]
