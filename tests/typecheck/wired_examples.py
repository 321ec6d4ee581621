"""The flows of every example."""

from typing import assert_type

from agentic import Agentic, Choice, Contract
from examples import (
    delegated_research,
    dino,
    jokes,
    refund_approval,
    research,
    support_inbox,
    tictactoe,
)
from examples.assistant import agents

assert_type(agents.assistant, Agentic[agents.Turn, agents.Reply])
assert_type(delegated_research.research, Agentic[str, delegated_research.Report])
assert_type(dino.classify, Agentic[dino.Creature, tuple[dino.Creature, Choice[dino.Kind]]])
assert_type(dino.dino_project, Agentic[None, dino.Poster])
assert_type(jokes.review, Agentic[Contract, jokes.Review])
assert_type(jokes.make_gentle, Agentic[jokes.Joke, jokes.Joke])
assert_type(jokes.show, Agentic[str, list[tuple[jokes.Joke, jokes.Review]]])
assert_type(refund_approval.flow, Agentic[refund_approval.Refund, refund_approval.Closed])
assert_type(refund_approval.approval, Agentic[refund_approval.Refund, bool])
assert_type(research.research, Agentic[str, research.Findings])
assert_type(support_inbox.handle, Agentic[support_inbox.Ticket, support_inbox.Handled])
assert_type(
    support_inbox.inbox,
    Agentic[list[support_inbox.Email], tuple[support_inbox.Day, support_inbox.Handover]],
)
assert_type(tictactoe.tictactoe, Agentic[tictactoe.Game, tictactoe.Game])
