"""`Durable`: a flow whose runs live in a SQLite file."""

from os import PathLike
from pathlib import Path

from typing_extensions import TypeForm

from agentic.durable.journal.driver import JournalRuns
from agentic.durable.runs import I, O, RuntimeFor
from agentic.durable.sqlite.storage import SqliteStorage
from agentic.errors import DurableError
from agentic.flow import Agentic


class Durable(JournalRuns[I, O]):
    """Runs of `flow` that survive a crash and can wait for days, kept in the SQLite file `path`.

    ```python
    refunds = Durable(flow, takes=Refund, runtime=runtime, path="refunds.db")
    outcome = await refunds.start("order-1042", refund)
    if isinstance(outcome, Waiting):  # and later, from any process:
        outcome = await refunds.answer("order-1042", outcome.waits[0].id, True)
    ```

    A model call, an act or an answer is committed before anything that depends on it runs, and
    is then never run again. An act that a crash cut short does run again: see `idempotency_key`.
    `runtime` may be a function of a run's input, to give each run its own dependencies.
    """

    def __init__(
        self,
        flow: Agentic[I, O],
        *,
        takes: TypeForm[I],
        runtime: RuntimeFor[I],
        path: str | PathLike[str],
    ) -> None:
        if str(path) in ("", ":memory:"):
            raise DurableError(f"`path` must name a file, or no run would survive, not {path!r}")
        self.path: Path = Path(path).expanduser().resolve()
        super().__init__(flow, takes, runtime, SqliteStorage(self.path))
