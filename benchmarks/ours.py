"""agentic's side of each piece of work, with default settings.

The one exception is the limit on turns, which a 100-turn loop has to raise.
"""

import operator
from dataclasses import dataclass
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Literal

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


def workflow(job: Job) -> Once:
    @agentic.workflow
    def flow(value: agentic.Value[int]) -> agentic.Value[int]:
        return reduce(operator.rshift, [act(work.add_one_async)] * job.size, value)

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


def _claude(job: Job):
    from agentic.providers import Anthropic

    return Anthropic(model=work.CLAUDE, api_key=work.KEY, base_url=job.url)


def claude(job: Job) -> Once:
    return _agent(job, _claude(job))


def chat(job: Job, load=lambda chat: chat, dump=lambda chat: chat) -> Once:
    flow, runtime = agentic.converse(str, work.PROMPT), Runtime(system_two=_claude(job))
    job.cleanup.push_async_callback(runtime.aclose)

    async def say(history, text):
        said = await runtime.run(flow, load(history).say(text))
        return said.value, dump(said.chat)

    return work.hundredth_turn(say, dump(agentic.Chat()))


def stored_chat(job: Job) -> Once:
    return chat(job, agentic.Chat.from_json, agentic.Chat.to_json)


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


def evaluation(job: Job) -> Once:
    from agentic.evals import evaluate

    flow, runtime = act(work.add_one_async), Runtime()
    examples = [agentic.Example(n, n + 1) for n in range(job.size)]
    return checked(
        lambda: evaluate(flow, examples, runtime, acts=["add_one_async"]),
        1,
        lambda report: report.score.value,
    )


def learned(job: Job) -> Once:
    from agentic.providers import Learned

    topic = agentic.choice(Literal["delivery", "refund", "login"], "What is it about?")
    model = Learned().learn(topic, list(map(agentic.Example, *work.requests(30))))
    flow = agentic.each(judge(topic).map(lambda answer: answer.chosen))
    return _run(flow, *work.requests(job.size), Runtime(system_one=model))


def command(job: Job) -> Once:
    return work.recorded_batch(job, Path(agentic.__file__).parents[1])
