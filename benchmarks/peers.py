"""The peers' side of each piece of work: `<work>_<peer>`. Each imports only what it uses."""

import importlib
import operator
import uuid
from functools import reduce
from typing import Annotated, TypedDict

import work
from work import BOOK, KEY, PROMPT, Book, Job, Once, checked, read_page

# Graphs


class Counter(TypedDict):
    n: int


class Batch(TypedDict):
    items: list[int]
    results: Annotated[list[int], operator.add]


async def count_async(state: Counter) -> Counter:
    return {"n": await work.add_one_async(state["n"])}


def langgraph_chain(job: Job, step, **options):
    from langgraph.graph import StateGraph

    steps = [(f"step{n}", step) for n in range(job.size)]
    return StateGraph(Counter).add_sequence(steps).set_entry_point("step0").compile(**options)


def pure_chain_langgraph(job: Job) -> Once:
    graph = langgraph_chain(job, lambda state: {"n": work.add_one(state["n"])})

    async def call():  # `ainvoke` would send each sync step to a thread.
        return graph.invoke({"n": 0})

    return checked(call, {"n": job.size})


def async_chain_langgraph(job: Job) -> Once:
    graph = langgraph_chain(job, count_async)
    return checked(lambda: graph.ainvoke({"n": 0}), {"n": job.size})


def each_langgraph(job: Job) -> Once:
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    async def item(state: Counter):
        return {"results": [await work.add_one_later(state["n"])]}

    async def scatter(state: Batch):
        return [Send("item", {"n": n}) for n in state["items"]]

    graph = StateGraph(Batch).add_node(item).add_conditional_edges(START, scatter).compile()
    return _each(job, lambda items: graph.ainvoke({"items": items}), lambda out: out["results"])


def _each(job: Job, call, pick=None) -> Once:
    items = list(range(job.size))
    return checked(lambda: call(items), [n + 1 for n in items], pick)


def _lcel(function, count: int = 1):
    from langchain_core.runnables import RunnableLambda

    return reduce(operator.or_, [RunnableLambda(function) for _ in range(count)])


def pure_chain_lcel(job: Job) -> Once:
    chain = _lcel(work.add_one, job.size)

    async def call():
        return chain.invoke(0)

    return checked(call, job.size)


def async_chain_lcel(job: Job) -> Once:
    chain = _lcel(work.add_one_async, job.size)
    return checked(lambda: chain.ainvoke(0), job.size)


def each_lcel(job: Job) -> Once:
    return _each(job, _lcel(work.add_one_later).abatch)


def _pydantic_graph(of: type):
    from pydantic_graph import GraphBuilder

    return GraphBuilder(name="work", input_type=of, output_type=of, auto_instrument=False)


def pure_chain_pydantic_graph(job: Job) -> Once:
    builder = _pydantic_graph(int)
    path = builder.edge_from(builder.start_node)
    for _ in range(job.size):  # Transforms on an edge are its cheapest pure steps.
        path = path.transform(lambda context: context.inputs + 1)
    builder.add(path.to(builder.end_node))
    graph = builder.build()
    return checked(lambda: graph.run(inputs=0), job.size)


def async_chain_pydantic_graph(job: Job) -> Once:
    async def step(context):
        return await work.add_one_async(context.inputs)

    builder = _pydantic_graph(int)
    last = builder.start_node
    for n in range(job.size):
        builder.add_edge(last, last := builder.step(step, node_id=f"step{n}"))
    builder.add_edge(last, builder.end_node)
    graph = builder.build()
    return checked(lambda: graph.run(inputs=0), job.size)


workflow_pydantic_graph = async_chain_pydantic_graph


def each_pydantic_graph(job: Job) -> Once:
    from pydantic_graph import reduce_list_append

    builder = _pydantic_graph(list)

    @builder.step
    async def item(context):
        return await work.add_one_later(context.inputs)

    gather = builder.join(reduce_list_append, initial_factory=list)
    builder.add(builder.edge_from(builder.start_node).map().to(item))
    builder.add_edge(item, gather)
    builder.add_edge(gather, builder.end_node)
    graph = builder.build()
    return _each(job, lambda items: graph.run(inputs=items), sorted)


# Agents


def _tools(job: Job) -> list:
    return [read_page] if job.size > 1 else []


def _pydantic_ai(job: Job, model) -> Once:
    from pydantic_ai import Agent, UsageLimits

    agent = Agent(model, output_type=Book, tools=_tools(job), model_settings={"max_tokens": 4096})
    limits = UsageLimits(request_limit=job.size)
    return checked(lambda: agent.run(PROMPT, usage_limits=limits), BOOK, lambda run: run.output)


def _langchain(job: Job, model) -> Once:
    if job.size == 1:
        structured = model.with_structured_output(Book)
        return checked(lambda: structured.ainvoke(PROMPT), BOOK)
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ToolStrategy

    agent = create_agent(model, _tools(job), response_format=ToolStrategy(Book))
    opening = {"messages": [("user", PROMPT)]}
    return checked(lambda: agent.ainvoke(opening), BOOK, lambda out: out["structured_response"])


def _openai_agents(job: Job, model) -> Once:
    from agents import Agent, Runner, function_tool

    tools = list(map(function_tool, _tools(job)))
    agent = Agent("librarian", model=model, tools=tools, output_type=Book)
    return checked(
        lambda: Runner.run(agent, PROMPT, max_turns=job.size), BOOK, lambda run: run.final_output
    )


def _next_call(job: Job, messages: list, final: str) -> tuple[str, dict, str]:
    turn = len(messages) // 2 + 1
    name, arguments = ("read_page", {"page": turn}) if turn < job.size else (final, dict(BOOK))
    return name, arguments, f"call_{turn}"


def tool_loop_pydantic_ai(job: Job) -> Once:
    from pydantic_ai import ModelResponse, RequestUsage, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def reply(messages, info):
        call = ToolCallPart(*_next_call(job, messages, info.output_tools[0].name))
        # A stated usage spares it from estimating one over the whole history.
        return ModelResponse([call], usage=RequestUsage(input_tokens=50, output_tokens=20))

    return _pydantic_ai(job, FunctionModel(reply))


def tool_loop_langgraph(job: Job) -> Once:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class InProcess(BaseChatModel):
        _llm_type = property(lambda self: "in-process")

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, *arguments, **options):
            call = dict(zip(("name", "args", "id"), _next_call(job, messages, "Book"), strict=True))
            message = AIMessage("", tool_calls=[call])
            return ChatResult(generations=[ChatGeneration(message=message)])

        async def _agenerate(self, messages, *arguments, **options):
            return self._generate(messages)

    return _langchain(job, InProcess())


def tool_loop_openai_agents(job: Job) -> Once:
    from agents import Model, ModelResponse, Usage
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage
    from server import openai_item

    items = [ResponseFunctionToolCall(**openai_item(n, job.size, [])) for n in range(1, job.size)]
    items.append(ResponseOutputMessage(**openai_item(job.size, job.size, [])))

    class InProcess(Model):
        stream_response = None

        async def get_response(self, *, input, **options):
            return ModelResponse([items[len(input) // 2]], Usage(), None)

    return _openai_agents(job, InProcess())


# Over HTTP


def _transport(job: Job, sdk: str):
    if not job.on_aiohttp:
        return None
    return job.cleanup.push_async_exit(importlib.import_module(sdk).DefaultAioHttpClient())


def _anthropic(job: Job):
    from anthropic import AsyncAnthropic

    return AsyncAnthropic(api_key=KEY, base_url=job.url, http_client=_transport(job, "anthropic"))


def _openai(job: Job):
    from openai import AsyncOpenAI

    return AsyncOpenAI(api_key=KEY, base_url=f"{job.url}/v1", http_client=_transport(job, "openai"))


def claude_sdk(job: Job) -> Once:
    parse = _anthropic(job).messages.parse
    request = {"model": work.CLAUDE, "messages": [{"role": "user", "content": PROMPT}]}
    return checked(
        lambda: parse(**request, max_tokens=4096, output_format=Book),
        BOOK,
        lambda message: message.parsed_output,
    )


def _claude_for_pydantic_ai(job: Job):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(anthropic_client=_anthropic(job))
    return AnthropicModel(work.CLAUDE, provider=provider)


def claude_pydantic_ai(job: Job) -> Once:
    return _pydantic_ai(job, _claude_for_pydantic_ai(job))


def chat_pydantic_ai(job: Job, load=lambda history: history, dump=lambda history: history) -> Once:
    from pydantic_ai import Agent

    model = _claude_for_pydantic_ai(job)
    agent = Agent(model, instructions=PROMPT, model_settings={"max_tokens": 4096})

    async def say(history, text):
        run = await agent.run(text, message_history=load(history))
        return run.output, dump(run.all_messages())

    return work.hundredth_turn(say, dump([]))


def stored_chat_pydantic_ai(job: Job) -> Once:
    from pydantic_ai import ModelMessagesTypeAdapter as adapter

    return chat_pydantic_ai(job, adapter.validate_json, adapter.dump_json)


def claude_langchain(job: Job) -> Once:
    from langchain_anthropic import ChatAnthropic

    client = _transport(job, "anthropic")
    settings = {"api_key": KEY, "base_url": job.url, "http_async_client": client}
    return _langchain(job, ChatAnthropic(model=work.CLAUDE, max_tokens=4096, **settings))


def openai_sdk(job: Job) -> Once:
    parse = _openai(job).responses.parse
    return checked(
        lambda: parse(model=work.GPT, input=PROMPT, text_format=Book),
        BOOK,
        lambda response: response.output_parsed,
    )


def openai_pydantic_ai(job: Job) -> Once:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=_openai(job))
    return _pydantic_ai(job, OpenAIResponsesModel(work.GPT, provider=provider))


def openai_langchain(job: Job) -> Once:
    from langchain_openai import ChatOpenAI

    client = _transport(job, "openai")
    settings = {"api_key": KEY, "base_url": f"{job.url}/v1", "http_async_client": client}
    return _langchain(job, ChatOpenAI(model=work.GPT, use_responses_api=True, **settings))


def openai_openai_agents(job: Job) -> Once:
    from agents import OpenAIResponsesModel

    return _openai_agents(job, OpenAIResponsesModel(work.GPT, _openai(job)))


def jev_sdk(job: Job) -> Once:
    from typesafe_sdk import AsyncTypeSafeClient, Noul

    client = AsyncTypeSafeClient(api_key=KEY, base_url=job.url)
    job.cleanup.push_async_callback(client.aclose)
    questions = {"novel": Noul(instructions=work.QUESTION)}
    state = dict(BOOK)
    return checked(
        lambda: client.system_one(state, questions), 0.75, lambda reply: reply.nouls["novel"].noul
    )


# Durable steps. As in agentic, each is committed to a write-ahead log and synced before the next
# starts: the savers set the first, SQLite's default is the second, and `durability` is the third.


def _thread() -> dict:
    return {"config": {"configurable": {"thread_id": uuid.uuid4().hex}}, "durability": "sync"}


def durable_langgraph(job: Job) -> Once:
    from langgraph.checkpoint.sqlite import SqliteSaver

    saver = job.cleanup.enter_context(SqliteSaver.from_conn_string(job.database()))
    graph = langgraph_chain(job, lambda state: {"n": state["n"] + 1}, checkpointer=saver)

    async def call():
        return graph.invoke({"n": 0}, **_thread())

    return checked(call, {"n": job.size})


def durable_langgraph_async(job: Job) -> Once:
    import aiosqlite
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    connection = job.cleanup.push_async_exit(aiosqlite.connect(job.database()))
    graph = langgraph_chain(job, count_async, checkpointer=AsyncSqliteSaver(connection))
    return checked(lambda: graph.ainvoke({"n": 0}, **_thread()), {"n": job.size})


# Labelled data and the command line


def evaluation_pydantic_evals(job: Job) -> Once:
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    cases = [Case(inputs=n, expected_output=n + 1) for n in range(job.size)]
    dataset = Dataset(name="work", cases=cases, evaluators=[EqualsExpected()])
    return checked(  # A sync task would go to a thread.
        lambda: dataset.evaluate(work.add_one_async, progress=False),
        1,
        lambda report: report.averages().assertions,
    )


def learned_sentence_transformers(job: Job) -> Once:
    import torch
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    torch.set_num_threads(1)  # More would spin, and cost CPU time.
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    examples, labels = work.requests(30)
    head = LogisticRegression().fit(model.encode(examples), labels)
    texts, topics = work.requests(job.size)

    async def call():  # In batches, as it is at its best.
        return list(head.predict(model.encode(texts)))

    return checked(call, topics)


def command_release(job: Job) -> Once:
    import io
    import subprocess
    import tarfile

    folder = job.folder()
    source = subprocess.check_output(["git", "archive", "f8d32ed", "src"], cwd=folder.parents[1])
    with tarfile.open(fileobj=io.BytesIO(source)) as archive:
        archive.extractall(folder, filter="data")
    return work.recorded_batch(job, folder / "src")
