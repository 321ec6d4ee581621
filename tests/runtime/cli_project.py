"""A user's module, which the command line's tests copy into an empty folder as `shop.py`."""

import asyncio
import signal
import threading
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import BaseModel, Field, computed_field

from agentic import (
    Agentic,
    Key,
    Runtime,
    act,
    arr,
    draft,
    each,
    identity,
    judge,
    together,
    wait_for,
    yes_no,
)
from agentic.errors import QuotaSpent

print("importing")


@dataclass
class Order:
    item: str
    count: int
    due: date = date(2030, 1, 1)


class Parcel(BaseModel):
    weight: int = Field(1, validation_alias="kg")
    orders: list[Order] = []

    @computed_field
    def postage(self) -> int:
        return 2 * self.weight


PRICES = Key(dict, "Prices")


async def pack(order: Order) -> Order:
    print("packing", order.item)
    await asyncio.sleep(0.01 / order.count)
    return Order(order.item.upper(), order.count, order.due)


def cost(prices: dict, order: Order) -> int:
    return prices[order.item] * order.count


async def stall(seconds: float) -> float:
    print("stalling", seconds, flush=True)
    await asyncio.sleep(seconds)
    return seconds


def spend(amount: int) -> int:
    if amount > 1:
        raise QuotaSpent("no credit")
    return amount


packing = act(pack)
posting = identity(Parcel)
spending = act(spend)
caught = packing.catch(ZeroDivisionError)
stalling = act(stall)
billing = act(cost, using=PRICES)
untyped = arr(lambda order: order.count)
annotated: Agentic[Order, int] = untyped
writing = draft(Order, "Take this order")
reviewing = together(writing, judge(yes_no("Is it an order?")), billing)
private = draft(Order, "Take this order", model="vault")
vetted = private.gate(0.01, yes_no("Is it an order?"), model="vault")
approving = each(identity(int) >> wait_for(bool, "Refund this much?"))
amending = wait_for(Order, "What should it be?").alongside(wait_for(str, "Why?"))
hurried = wait_for(bool, "Quick?").timeout(0.05).catch(TimeoutError) >> wait_for(bool, "Slow?")

stocked = Runtime().provide(PRICES, {"pen": 2})


def make():
    return stocked


async def connect():
    return stocked


@asynccontextmanager
async def session():
    yield stocked
    await asyncio.to_thread(Path("closed").touch)


async def _interrupt_another_thread(_: None) -> None:
    threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT)).start()
    await asyncio.Event().wait()


interrupting = act(_interrupt_another_thread)
