"""Answering on worker threads, in groups of the rows that arrive together.

The network's weights push all else out of the processor's cache. So a group goes through one stage
at a time, which takes a third less CPU. The network still gets each row by itself.
"""

import asyncio
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from agentic.providers.learned.classifier import Classifier
from agentic.providers.learned.embedding import Embedder
from agentic.providers.local.worker import Abandoned
from agentic.questions import Reading
from agentic.runtime.messages import Verdict
from agentic.usage import Usage

# The work is all arithmetic, so more threads than cores would gain nothing.
_THREADS = os.cpu_count() or 1
_LARGEST_GROUP = 32
_LONGEST_IN_GROUP = 1000
"""Characters. A longer text goes alone, so that no short one waits for it."""


class _QueuedRow(NamedTuple):
    text: str
    embedder: Embedder
    classifiers: Sequence[Classifier]
    verdict: asyncio.Future[Verdict]


class _RowQueue:
    """One event loop's threads, and the rows that it has asked for in its current pass."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "agentic-learned")
        self._rows: list[_QueuedRow] = []

    def add(self, row: _QueuedRow) -> None:
        if len(row.text) > _LONGEST_IN_GROUP:
            self._start([row])
            return
        if not self._rows:
            asyncio.get_running_loop().call_soon(self._flush)
        self._rows.append(row)

    def _flush(self) -> None:
        rows, self._rows = self._rows, []
        size = min(-(-len(rows) // _THREADS), _LARGEST_GROUP)
        for start in range(0, len(rows), size):
            self._start(rows[start : start + size])

    def _start(self, rows: Sequence[_QueuedRow]) -> None:
        try:
            work = asyncio.get_running_loop().run_in_executor(self._pool, _verdicts, rows)
        except RuntimeError as error:  # No thread can start, and the rows must not wait for one.
            work = asyncio.Future[list[Verdict]]()
            work.set_exception(error)
        work.add_done_callback(partial(_deliver, rows))


_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, _RowQueue] = WeakKeyDictionary()


async def verdict_on(text: str, embedder: Embedder, classifiers: Sequence[Classifier]) -> Verdict:
    """What each of `classifiers` makes of `text`."""
    loop = asyncio.get_running_loop()
    if loop not in _queues:
        _queues[loop] = _RowQueue()
    row = _QueuedRow(text, embedder, classifiers, loop.create_future())
    _queues[loop].add(row)
    return await row.verdict


def _verdicts(rows: Sequence[_QueuedRow]) -> list[Verdict]:
    def check() -> None:
        if all(row.verdict.cancelled() for row in rows):
            raise Abandoned

    tokens = [row.embedder.tokenize(row.text, check) for row in rows]
    texts = [row.embedder.embed(own, check) for row, own in zip(rows, tokens, strict=True)]
    return [
        Verdict(
            tuple(Reading(classifier.probabilities(text)) for classifier in row.classifiers),
            Usage(input_tokens=len(text.tokens)),
        )
        for row, text in zip(rows, texts, strict=True)
    ]


def _deliver(rows: Sequence[_QueuedRow], work: asyncio.Future[list[Verdict]]) -> None:
    error = work.exception()
    for place, row in enumerate(rows):
        if row.verdict.cancelled():
            continue
        if error:
            row.verdict.set_exception(error)
        else:
            row.verdict.set_result(work.result()[place])
