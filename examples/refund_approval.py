"""A refund that waits for approval, for up to three days, with no process running meanwhile.

    uv run examples/refund_approval.py 1042 500
    uv run agentic runs waits examples/refund_approval.py:refunds
    uv run agentic runs answer examples/refund_approval.py:refunds order-1042 WAIT y

The runs are kept in refunds.db in the current folder. No model is called and no money moves.
"""

import asyncio
from dataclasses import dataclass
from decimal import Decimal

import click

from agentic import Agentic, Runtime, act, arr, choose, identity, or_else, wait_for
from agentic.durable import Durable, Finished, Waiting, idempotency_key
from agentic.errors import StepTimeout

DAYS = 24 * 60 * 60


@dataclass
class Refund:
    order: int
    dollars: Decimal


@dataclass
class Closed:
    order: int
    outcome: str


def acknowledge(refund: Refund) -> Refund:
    print(f"Mailed the customer that order {refund.order} is being looked at.")
    return refund


def pay(refund: Refund) -> Closed:
    # If a crash cuts this act short, it runs again with the same key, and the bank pays once.
    print(f"Paid ${refund.dollars} with the idempotency key {idempotency_key()}.")
    return Closed(refund.order, "refunded")


def decline(refund: Refund) -> Closed:
    print(f"Mailed the customer that order {refund.order} won't be refunded.")
    return Closed(refund.order, "declined")


def always(_: Refund) -> bool:
    return True


def never(_: Refund) -> bool:
    return False


manager = or_else(
    wait_for(bool, "Approve this refund?").timeout(3 * DAYS), arr(never), on=StepTimeout
)
is_large = identity(Refund).branch(lambda refund: refund.dollars > 50, name="over $50?")
approval = (is_large >> choose(arr(always), manager)).named("approval")
decided = identity(Refund).alongside(approval).branch(lambda pair: pair[1], name="approved?")
refund_of = identity(tuple[Refund, bool]).map(lambda pair: pair[0])

flow: Agentic[Refund, Closed] = (
    act(acknowledge) >> decided >> choose(refund_of >> act(decline), refund_of >> act(pay))
)

refunds = Durable(flow, takes=Refund, runtime=Runtime(), path="refunds.db")


@click.command()
@click.argument("order", type=int)
@click.argument("dollars", type=click.IntRange(1))
def main(order: int, dollars: int) -> None:
    """Ask for a refund of DOLLARS on ORDER. Asking again repeats nothing."""
    match asyncio.run(refunds.start(f"order-{order}", Refund(order, Decimal(dollars)))):
        case Finished(closed):
            print(f"Order {closed.order} is {closed.outcome}.")
        case Waiting(waits):
            for wait in waits:
                print(f"{wait.question} To answer y or n, from any process:")
                print(f"  agentic runs answer {__file__}:refunds {wait.run} {wait.id} y")


if __name__ == "__main__":
    main()
