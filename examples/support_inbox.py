"""A day of email at a bookshop: drop the spam, triage the rest, answer it, and hand over.

    uv run --extra local examples/support_inbox.py [EMAILS.json]
    uv run examples/support_inbox.py --replay

The emails, the orders and the shop are made up, and no mail is really sent.
"""

import json
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from pydantic import Field, TypeAdapter

from agentic import (
    AgenticError,
    Choice,
    Limits,
    Options,
    Runtime,
    Score,
    Store,
    Value,
    YesNo,
    act,
    arr,
    ask,
    choice,
    choose,
    describe,
    draft,
    each,
    identity,
    join,
    judge,
    loop,
    or_else,
    score,
    split,
    tool,
    workflow,
    yes_no,
)
from agentic.errors import TooManyRounds
from agentic.integrations.progress import Progress
from agentic.providers import Local

SAMPLE = Path(__file__).with_suffix(".json")
RECORDING = Path(__file__).with_suffix(".local-models.jsonl")

# The types. Their names and docstrings are most of what the models are told.


@dataclass
class Email:
    subject: str
    body: str


class Topic(Options):
    REFUND = "The customer wants a refund."
    DELIVERY = "The customer needs help with a delivery."
    PRAISE = "The customer is praising the shop."


class Urgency(Options):
    LOW = "There is no hurry."
    HIGH = "It needs action right now."


@dataclass
class Triage:
    topic: Choice[Topic]
    urgency: Score[Urgency]
    angry: YesNo


@dataclass
class Ticket:
    email: Email
    topic: Topic
    urgent: bool


@dataclass
class OrderQuery:
    order_number: int


@dataclass
class Complaint:
    what_is_wrong_with_the_book: str


@dataclass
class Reply:
    message: Annotated[str, Field(pattern="^Thank you for ")]


@dataclass
class Decision:
    book_title: str
    refund_decision_and_reason: str


@dataclass
class LogLine:
    summary: str


@dataclass
class Handled:
    ticket: Ticket
    reply: Reply
    log: LogLine


@dataclass
class Day:
    urgent: list[Handled]
    routine: list[Handled]


@dataclass
class Handover:
    summary: str


# The plain code.

ORDERS = {1042: ("Atlas of Rivers", 38), 1077: ("The Salt Road", 12)}
outbox: list[Handled] = []
pager: list[Handled] = []


def look_up_order(query: OrderQuery) -> str:
    if query.order_number not in ORDERS:
        return f"We have no order {query.order_number}."
    title, price = ORDERS[query.order_number]
    return f"Order {query.order_number} is the book {title}, which cost ${price}."


def ruling(damaged: YesNo) -> str:
    if damaged.yes >= 0.8:
        return "Your refund is approved, because the book is damaged."
    return "We are sorry that we can't refund it, because we only refund damaged books."


def to_reply(decision: Decision) -> Reply:
    thanks = f"Thank you for writing about {decision.book_title}."
    return Reply(f"{thanks} {decision.refund_decision_and_reason}")


def holding_reply(_: Reply) -> Reply:
    return Reply("Thank you for your email. One of our team will answer it soon.")


def open_ticket(email: Email, triage: Triage) -> Ticket:
    urgent = triage.urgency.position >= 0.9 or triage.angry.yes >= 0.9
    return Ticket(email, triage.topic.chosen, urgent)


def by_urgency(tickets: list[Ticket]) -> tuple[list[Ticket], list[Ticket]]:
    return [t for t in tickets if t.urgent], [t for t in tickets if not t.urgent]


def email_of(ticket: Ticket) -> Email:
    return ticket.email


def urgent_log(day: Day) -> list[str]:
    return [f"Ticket {number}: {it.log.summary}" for number, it in enumerate(day.urgent, 1)]


def send(handled: Handled) -> Handled:
    outbox.append(handled)
    return handled


def page_on_call(handled: Handled) -> Handled:
    pager.append(handled)
    return handled


# The flow.

genuine = yes_no(
    "Is it from a customer?",
    yes="This is about a book or a parcel.",
    no="This is an advertisement.",
)
angry = yes_no("Is the customer angry?", yes="The customer is furious.", no="The customer is calm.")
damaged = yes_no(
    "Is it damaged?", yes="The book is physically damaged.", no="The reader dislikes the story."
)
polite = yes_no("Is it polite?", yes="The reply is helpful.", no="The reply is insulting.")

topic, urgency = choice(Topic, "What is the email about?"), score(Urgency, "How urgent is it?")
triage = judge(ask(topic, urgency, angry).into(Triage)).named("triage")


@workflow
def sort_one(email: Value[Email]) -> Value[Ticket]:
    return join(email, email >> triage).into(open_ticket, name="policy")


refund_agent = (
    draft(
        Decision,
        "Look up the order and check the refund policy. Then tell the customer the decision.",
        tools=[
            tool("look_up_order", "Find an order's book and price", OrderQuery, act(look_up_order)),
            tool("check_policy", "Decide on a refund", Complaint, judge(damaged).map(ruling)),
        ],
    )
    .named("refund agent")
    .map(to_reply)
)
plain_reply = draft(Reply, "Write the shop's reply to this customer").named("reply")

soften = loop(draft(Reply, "Make this reply more polite").gate(0.5, polite))
polished = identity(Reply).gate(0.5, polite) >> choose(soften, identity(Reply))
polish = or_else(polished, arr(holding_reply).named("give up"), on=TooManyRounds).named("polish")

is_refund = identity(Ticket).branch(lambda ticket: ticket.topic is Topic.REFUND, name="refund?")
answer = is_refund >> choose(arr(email_of) >> plain_reply, arr(email_of) >> refund_agent)
summarise = draft(LogLine, "Summarise what the customer wants in a few words").named("log")


@workflow
def handle(ticket: Value[Ticket]) -> Value[Handled]:
    reply = ticket >> answer.named("answer") >> polish
    log = ticket.map(email_of) >> summarise
    return join(ticket, reply, log).into(Handled) >> act(send)


urgent, routine = each(handle >> act(page_on_call)).named("urgent"), each(handle).named("routine")
hand_over = draft(Handover, "Summarise all of the urgent tickets for the next shift")


@workflow
def inbox(emails: Value[list[Email]]) -> Value[tuple[Day, Handover]]:
    tickets = (
        emails >> identity(list[Email]).keep(0.5, genuine).named("drop spam") >> each(sort_one)
    )
    queues = tickets.map(by_urgency, name="sort by urgency")
    day = queues >> split(urgent, routine).into(Day).named("day")  # Both queues at once.
    return join(day, day.map(urgent_log) >> hand_over.named("hand over"))


# Running it.


def report(emails: list[Email], day: Day, handover: Handover) -> None:
    def say(label: str, text: str) -> None:
        words = "".join(filter(str.isprintable, " ".join(text.split())))  # No terminal codes.
        print(textwrap.fill(f"{label:<10}{words}", 100, subsequent_indent=" " * 10))

    handled = day.urgent + day.routine
    for item in handled:
        ticket = item.ticket
        print()
        say(
            "URGENT" if ticket.urgent else "routine",
            f"{ticket.email.subject} ({ticket.topic.name})",
        )
        say("  email", ticket.email.body)
        say("  reply", item.reply.message)
    print()
    answered = {id(item.ticket.email) for item in handled}
    for email in emails:
        if id(email) not in answered:
            say("spam", email.subject)
    print()
    say("handover", handover.summary if day.urgent else "Nothing urgent.")
    print(f"\nEmails: {len(emails)}. In the outbox: {len(outbox)}. Paged to on-call: {len(pager)}.")


def read_emails(path: Path) -> list[Email]:
    try:
        return TypeAdapter(list[Email]).validate_python(json.loads(path.read_bytes()))
    except ValueError as error:
        raise click.ClickException(
            f'{path} should be a JSON list of {{"subject": ..., "body": ...}}: {error}'
        ) from error


def choose_models(*, replay: bool, record: bool) -> Runtime:
    if replay:
        print("Replaying real answers that these local models gave earlier. No model runs now.")
        store = Store(RECORDING, "replay")
        store.advice = "The recording covers only the sample emails: leave out --replay."
        return Runtime(system_one=Local(), system_two=Local(), store=store)
    if record:
        return Runtime(system_one=Local(), system_two=Local(), store=Store(RECORDING, "record"))
    hosted = Runtime.from_env()
    if hosted.system_two is None:
        print("No LLM key is set, so small local models stand in. This takes a few minutes.")
    return Runtime(system_one=hosted.system_one or Local(), system_two=hosted.system_two or Local())


@click.command()
@click.argument(
    "path", type=click.Path(exists=True, dir_okay=False, path_type=Path), default=SAMPLE
)
@click.option("--replay", is_flag=True, help="Answer from the recording, with no model.")
@click.option("--record", is_flag=True, help="Make the recording again, with the local models.")
def main(path: Path, replay: bool, record: bool) -> None:
    """Work through the emails in PATH, a JSON list of subjects and bodies."""
    if record and (replay or path != SAMPLE):
        raise click.UsageError("--record remakes the sample's recording, so it goes by itself")
    emails = read_emails(path)
    runtime = choose_models(replay=replay, record=record)
    runtime = runtime.replace(limits=Limits(turns=6, rounds=2), observers=[Progress()])
    print(f"Judgements by {runtime.system_one}\nDrafts by {runtime.system_two}\n")
    print(describe(inbox), end="\n\n", flush=True)
    try:
        day, handover = runtime.run_sync(inbox, emails)
    except AgenticError as error:
        raise click.ClickException(str(error)) from error
    report(emails, day, handover)


if __name__ == "__main__":
    if sys.__stdout__:  # A pipe on Windows has no characters for the tree otherwise.
        sys.__stdout__.reconfigure(encoding="utf-8")
    main()
