"""`Durable`: a flow whose runs live in a SQLite file or a Postgres database."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import TypeForm

from agentic.durable.journal.driver import JournalRuns
from agentic.durable.journal.storage import RunStorage
from agentic.durable.runs import I, O, RuntimeFor
from agentic.durable.sqlite.storage import SqliteStorage
from agentic.errors import ConfigError, DurableError, needs_extra
from agentic.flow import Agentic

if TYPE_CHECKING:
    from agentic.durable.postgres.connections import Source

_LONGEST_NAME = 200


class Durable(JournalRuns[I, O]):
    """Runs of `flow` that survive a crash and can wait for days, kept in SQLite or Postgres.

    ```python
    refunds = Durable(flow, takes=Refund, runtime=runtime, path="refunds.db")
    outcome = await refunds.start("order-1042", refund)
    if isinstance(outcome, Waiting):  # and later, from any process:
        outcome = await refunds.answer("order-1042", outcome.waits[0].id, True)
    ```

    `path` names a SQLite file. Or else `postgres` is a URL or a psycopg pool, and `name` tells this
    flow's runs from those of the others in that database.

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
        path: str | PathLike[str] | None = None,
        postgres: "Source | None" = None,
        name: str | None = None,
    ) -> None:
        if path is not None and postgres is None and name is None:
            self.path: Path = _file_at(path)
            """The SQLite file. Runs in Postgres have none."""
            super().__init__(flow, takes, runtime, SqliteStorage(self.path))
        elif path is None and postgres is not None:
            super().__init__(flow, takes, runtime, _in_postgres(postgres, name))
        else:
            raise ConfigError(
                "`Durable` takes either `path`, for a SQLite file, or `postgres` and `name`"
            )


def _file_at(path: str | PathLike[str]) -> Path:
    if str(path) in ("", ":memory:"):
        raise DurableError(f"`path` must name a file, or no run would survive, not {path!r}")
    if str(path).startswith(("postgres:/", "postgresql:/", "postgresql+")):
        raise ConfigError("`path` names a SQLite file: give a Postgres URL as `postgres`")
    if str(path).startswith(("sqlite:/", "sqlite+")):
        raise ConfigError('`path` takes a file\'s name, such as "runs.db", and not a URL')
    return Path(path).expanduser().resolve()


def _in_postgres(source: "Source", name: object) -> RunStorage:
    if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise ConfigError(
            "a database holds the runs of many flows, so give this one a `name` that never "
            f"changes, of 1 to {_LONGEST_NAME} printable characters"
        )
    with needs_extra("postgres"):
        from agentic.durable.postgres.storage import PostgresStorage

    return PostgresStorage(source, name)
