"""Mistakes in a tool's function that only the mypy plugin sees."""

from agentic import tool

from .domain import Db, Holder


def _count(db: Db) -> int:
    return 0


async def _fetch(name: str) -> Holder:
    raise NotImplementedError


function_tool_forgets_key = tool(_count)  # type: ignore[agentic-contract]
function_tool_field_in_result = tool(_fetch)  # type: ignore[agentic-contract]
