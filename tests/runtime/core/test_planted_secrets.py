"""A marked secret is planted somewhere in a random type, and looked for everywhere."""

import io
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import make_dataclass
from typing import Annotated, NamedTuple, NotRequired

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import Field, SecretBytes, SecretStr, TypeAdapter, create_model
from typing_extensions import TypeAliasType, TypedDict

from agentic import Right, Runtime, Store, act, arr, draft, judge, together, tool, wait_for, yes_no
from agentic.contracts import plain_of
from agentic.integrations.otel import Tracing
from agentic.integrations.progress import Progress
from agentic.testing import always_yes, call_tool, respond, scripted

MARK, SEEN = "planted-secret", "in-plain-sight"


def record(rng, form, value):
    name, held = f"Record{rng.getrandbits(32)}", {"inner": value, "label": SEEN}
    fields = {"inner": form, "label": str}
    match rng.choice(["typed dict", "typed dict", "optional key", "dataclass", "model", "tuple"]):
        case "typed dict":
            return TypedDict(name, fields), held
        case "optional key":
            return TypedDict(name, fields | {"inner": NotRequired[form]}), held
        case "dataclass":
            cls = make_dataclass(name, fields.items())
        case "tuple":
            cls = NamedTuple(name, fields.items())
        case _:
            cls = create_model(name, **fields)
            return cls, cls.model_construct(**held)
    return cls, cls(**held)


def planted(rng):
    form, value = record(
        rng,
        *rng.choice(
            [
                (SecretStr, MARK),
                (SecretStr, SecretStr(MARK)),
                (SecretBytes | None, MARK.encode()),
                (list[SecretStr], [MARK]),
                (dict[SecretStr, int], {MARK: 1}),
                (Annotated[str, Field(exclude=True)], MARK),
                (Annotated[list[str], Field(exclude_if=bool)], [MARK]),
            ]
        ),
    )
    for _ in range(rng.randrange(5)):
        form, value = rng.choice(
            [
                (list[form], [value]),
                (Sequence[form], [value]),
                (tuple[int, form], (1, value)),
                (tuple[form, ...], (value, value)),
                (Mapping[str, form], {"key": value}),
                (form | None, value),
                (form | int, value),
                (Right[form], Right(value)),
                (TypeAliasType(f"Alias{rng.getrandbits(32)}", form), value),
                *(record(rng, form, value) for _ in range(3)),
            ]
        )
    return form, value


@pytest.mark.parametrize("seed", range(120))
async def test_a_secret_is_in_no_request_event_log_trace_or_recording(seed, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "agentic")
    rng = random.Random(seed)
    form, value = planted(rng)

    async def load(_: object) -> form:
        return value

    def misread(given: object) -> int:
        return TypeAdapter(int).validate_python(given)

    source = rng.choice(
        [act(load), act(load).map(lambda held: {"held": [held]}), together(arr(bool), act(load))]
    )
    flow = source >> together(
        draft(str, "Read", tools=[tool("load", "Load it", str, source)]),
        judge(yes_no("Fine?")),
        wait_for(bool, "Fine?"),
        arr(misread).catch(ValueError) >> judge(yes_no("Failed?")),
    )
    spans, tracer, terminal, waits = InMemorySpanExporter(), TracerProvider(), io.StringIO(), []
    tracer.add_span_processor(SimpleSpanProcessor(spans))
    runtime = Runtime(
        system_one=always_yes(),
        system_two=scripted([call_tool("load", ""), respond("ok")]),
        observers=[Tracing(tracer_provider=tracer, content=True), Progress(terminal)],
        store=Store(tmp_path / "calls.jsonl", "record"),
        on_wait=lambda wait: waits.append(wait) or True,
    )
    async with runtime.stream(flow.alongside(source), None) as events:
        printed = [repr(event) async for event in events]
    outputs = {
        "drafts": repr(runtime.system_two.requests),
        "judgements": repr(runtime.system_one.requests),
        "waits": repr(waits),
        "events": "\n".join(printed),
        "trace": "\n".join(span.to_json() for span in spans.get_finished_spans()),
        "recording": (tmp_path / "calls.jsonl").read_text(),
        "file": plain_of(form).dump(value).decode(),
    }
    assert [name for name, text in outputs.items() if SEEN not in text] == []
    outputs |= {"log": caplog.text, "progress": terminal.getvalue()}
    assert [name for name, text in outputs.items() if MARK in text] == []
