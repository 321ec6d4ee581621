"""From the command line's options to a runtime."""

import inspect
import logging
import os
import sys
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import replace
from functools import cache
from typing import Any, cast

import click

import agentic.providers as providers
from agentic.cli.console import safe_lines
from agentic.cli.options import PROVIDERS, RuntimeOptions
from agentic.cli.targets import kind_of, load
from agentic.integrations.progress import Progress
from agentic.providers.environment import environment
from agentic.recording import Mode, Store
from agentic.runtime import Brief, ModelId, Need, Provider
from agentic.runtime.models import EVERY_ROLE
from agentic.runtime.runtime import Runtime


@asynccontextmanager
async def opened(options: RuntimeOptions) -> AsyncGenerator[Runtime]:
    """The runtime that `options` ask for, closed when the block ends."""
    _refuse_conflicts(options)
    async with AsyncExitStack() as stack:
        own = options.runtime
        runtime = await _users_own(own, stack) if own else _on_models(options)
        stack.push_async_callback(runtime.aclose)
        stack.enter_context(_reporting_batches())
        if options.store:
            mode = cast(Mode, options.store_mode or "replay_or_record")  # Click has checked it.
            runtime = runtime.replace(store=Store(options.store, mode))
        others = [watcher for watcher in runtime.observers if not isinstance(watcher, Progress)]
        if options.progress or (options.progress is None and sys.stderr.isatty()):
            runtime = runtime.replace(observers=[*others, Progress()])
        elif options.progress is False:
            runtime = runtime.replace(observers=others)
        yield runtime


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # The job outlives a terminal that has gone.
            click.echo(safe_lines(record.getMessage()), err=True)


@contextmanager
def _reporting_batches() -> Generator[None]:
    """Name each batch that is waited for, since nothing else may happen for hours."""
    log, handler = logging.getLogger("agentic.providers.batches"), _ToStderr()
    level, propagate = log.level, log.propagate
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def _refuse_conflicts(options: RuntimeOptions) -> None:
    models = [spec for spec in (options.model, options.system_one, options.system_two) if spec]
    if options.runtime and models:
        raise click.UsageError("--runtime has models of its own, so it goes with no other model")
    if options.runtime and options.batch:
        raise click.UsageError("--runtime has models of its own: give them `batch=True` there")
    if options.store_mode and not options.store:
        raise click.UsageError("--store-mode needs a file: add --store FILE")
    if bool(options.base_url) != any(spec.startswith("compatible") for spec in models):
        raise click.UsageError("--base-url and the provider `compatible:MODEL` go together")


async def _users_own(target: str, stack: AsyncExitStack) -> Runtime:
    found: Any = load(target, Runtime)  # Only the last check tells what the user's code gave.
    made = found() if callable(found) else found
    if inspect.isawaitable(made):
        made = await made
    if isinstance(made, AbstractAsyncContextManager) and not isinstance(made, Runtime):
        made = await stack.enter_async_context(cast(AbstractAsyncContextManager[object], made))
    elif isinstance(made, AbstractContextManager):
        made = stack.enter_context(cast(AbstractContextManager[object], made))
    if not isinstance(made, Runtime):
        raise click.ClickException(
            f"--runtime takes a Runtime or a function that makes one, but got {kind_of(made)}"
        )
    return made


def _on_models(options: RuntimeOptions) -> Runtime:
    one, two = options.system_one or options.model, options.system_two or options.model
    # A replay with no model named takes the recorded one, whichever keys happen to be set.
    needs_keys = not (one and two) and options.store_mode != "replay"
    default = Runtime.from_env() if needs_keys else Runtime()

    @cache
    def provider(spec: str) -> Any:  # `Runtime` refuses a model that can't fill its role.
        return _provider(spec, options.base_url)

    drafts = provider(two) if two else default.system_two
    if not (options.system_two or hasattr(drafts, "turn")):
        drafts = None  # `--model` has named a decision model, which is enough for judgements.
    judges = provider(one) if one else default.system_one
    if options.system_one and options.system_one.startswith("local:"):
        judges = providers.Local(judge=options.system_one.removeprefix("local:"))
    if options.batch and options.store_mode != "replay":
        judges, drafts = _batched(judges, drafts)
    unmapped = Runtime(system_one=judges, system_two=drafts)  # It refuses an unfit model.
    if not (one or two):
        return unmapped
    # A model that only a key in the environment has picked takes no step that names a role.
    named: Any = _Named(judges if one else None, drafts if two else None)
    return Runtime(system_one=judges, system_two=drafts, roles={EVERY_ROLE: named})


def _batched(*models: Any) -> list[Any]:
    from agentic.providers.llm import BatchableProvider

    batched = {m: replace(m, batch=True) for m in models if isinstance(m, BatchableProvider)}
    if not batched:
        raise click.UsageError("--batch needs the provider anthropic or openai: see --model")
    return [batched.get(model, model) for model in models]


class _Named(Provider):
    """The models that the options name, as one that has a method only for their kinds of step."""

    def __init__(self, judges: Any, drafts: Any) -> None:
        self._judges, self._drafts = judges, drafts
        if judges:
            self.answer = judges.answer
        if drafts:
            self.turn = drafts.turn

    def identify(self, need: Need) -> ModelId:
        return self._for(need).identify(need)

    def candidates(self, need: Need) -> Sequence[ModelId]:
        return self._for(need).candidates(need)

    def faults(self, need: Need) -> Sequence[str]:
        return self._for(need).faults(need)

    def _for(self, need: Need) -> Provider:
        model: Provider = self._drafts if isinstance(need, Brief) else self._judges
        return model


def _provider(spec: str, base_url: str | None) -> object:
    name, _, model = spec.partition(":")
    if name == "invented":
        from agentic.testing.inventing import Invented

        return Invented(0, keeps_requests=False)  # Or memory would grow with the table.
    if name == "learned":
        if not model:
            raise click.UsageError("name the file that `Learned.save` wrote: `learned:topic.judge`")
        return providers.Learned.load(model)
    if name not in providers.BUILT_IN:
        hint = f". For a saved judge, write learned:{spec}" * os.path.isfile(spec)
        raise click.UsageError(f"expected one of {', '.join(PROVIDERS)}, but got {name!r}{hint}")
    kind = getattr(providers, providers.BUILT_IN[name])
    settings: dict[str, object] = {"model": model} if model else {}
    service = getattr(kind, "service", None)
    if service and service.base_url:
        settings["environment"] = environment()
    elif service:  # It has no server of its own, and so no model either.
        if not (model and base_url):
            raise click.UsageError(f"name the server's model, as in `{name}:llama3.2`")
        settings["base_url"] = base_url
    return kind(**settings)
