"""agentic's side of each piece of work, with default settings.

The one exception is the limit on turns, which a 100-turn loop has to raise.
"""

import operator
from dataclasses import dataclass
from functools import reduce
from itertools import count

import work
from work import BOOK, Book, Job, Once, checked

import agentic
from agentic import Limits, Runtime, act, arr, draft, judge, tool, yes_no


@dataclass
class Page:
    page: int


async def read_page(wanted: Page) -> str:
    return await work.read_page(wanted.page)


def _run(flow, value, expected, runtime) -> Once:
    return checked(lambda: runtime.run(flow, value), expected)


def pure_chain(job: Job) -> Once:
    return _run(reduce(operator.rshift, [arr(work.add_one)] * job.size), 0, job.size, Runtime())


def async_chain(job: Job) -> Once:
    flow = reduce(operator.rshift, [act(work.add_one_async)] * job.size)
    return _run(flow, 0, job.size, Runtime())


def each(job: Job) -> Once:
    items = list(range(job.size))
    return _run(agentic.each(act(work.add_one_later)), items, [n + 1 for n in items], Runtime())


def _agent(job: Job, model) -> Once:
    pages = tool("read_page", "Read a page of the catalogue.", Page, act(read_page))
    flow = draft(Book, work.PROMPT, tools=[pages] if job.size > 1 else [])
    runtime = Runtime(system_two=model, limits=Limits(turns=max(job.size, 50)))
    job.cleanup.push_async_callback(runtime.aclose)
    return _run(flow, None, BOOK, runtime)


def tool_loop(job: Job) -> Once:
    from agentic.runtime import ToolCall, Turn

    book = BOOK.model_dump_json()

    class InProcess:
        async def turn(self, conversation):
            turn = len(conversation.history) + 1
            if turn == job.size:
                return Turn(book)
            return Turn(calls=(ToolCall(f"call_{turn}", "read_page", f'{{"page": {turn}}}'),))

    return _agent(job, InProcess())


def claude(job: Job) -> Once:
    from agentic.providers import Anthropic

    return _agent(job, Anthropic(model=work.CLAUDE, api_key=work.KEY, base_url=job.url))


def openai(job: Job) -> Once:
    from agentic.providers import OpenAI

    return _agent(job, OpenAI(model=work.GPT, api_key=work.KEY, base_url=f"{job.url}/v1"))


def jev(job: Job) -> Once:
    from agentic.providers import Jev

    runtime = Runtime(system_one=Jev(api_key=work.KEY, base_url=job.url))
    job.cleanup.push_async_callback(runtime.aclose)
    return _run(judge(yes_no(work.QUESTION)), BOOK, agentic.YesNo(0.75), runtime)


def durable(job: Job) -> Once:
    from agentic.durable import Durable, Finished

    flow = reduce(operator.rshift, [act(work.add_one_async)] * job.size)
    runs, ids = Durable(flow, takes=int, runtime=Runtime(), path=job.database()), count()
    return checked(lambda: runs.start(str(next(ids)), 0), Finished(job.size))
