"""The tables of runs, in a schema of their own."""

from agentic.durable.journal.queries import Query
from agentic.durable.journal.rows import FORMAT
from agentic.errors import DurableError

SCHEMA = "agentic_runs"

CREATE_SCHEMA = f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}"

# Identity columns need no rights on a sequence. The queries order waits by `rowid`.
CREATE_TABLES = f"""\
CREATE TABLE {SCHEMA}.runs (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, flow text NOT NULL, id text NOT NULL,
    seed text NOT NULL, format integer NOT NULL, outline text NOT NULL, started float8 NOT NULL,
    state text NOT NULL, error text NOT NULL, input text NOT NULL, result text NOT NULL,
    UNIQUE (flow, id));
CREATE INDEX unsettled_runs ON {SCHEMA}.runs (flow, number) WHERE result = '';
CREATE TABLE {SCHEMA}.outlines (digest text PRIMARY KEY, steps text NOT NULL);
CREATE TABLE {SCHEMA}.entries (
    run bigint NOT NULL, kind text NOT NULL, address text NOT NULL, step text NOT NULL,
    request text NOT NULL, outcome text NOT NULL, PRIMARY KEY (run, kind, address));
CREATE TABLE {SCHEMA}.waits (
    rowid bigint GENERATED ALWAYS AS IDENTITY, run bigint NOT NULL, address text NOT NULL,
    id text NOT NULL, place text NOT NULL, identity text NOT NULL, request text NOT NULL,
    step text NOT NULL, question text NOT NULL, input text NOT NULL, expects text NOT NULL,
    deadline float8, closed integer NOT NULL, PRIMARY KEY (run, id));
CREATE INDEX open_waits ON {SCHEMA}.waits (run) WHERE closed = 0;
CREATE TABLE {SCHEMA}.answers (
    number bigint GENERATED ALWAYS AS IDENTITY, run bigint NOT NULL, wait text NOT NULL,
    value text NOT NULL, PRIMARY KEY (run, wait));
CREATE INDEX later_answers ON {SCHEMA}.answers (run, number);
CREATE TABLE {SCHEMA}.locks (run bigint PRIMARY KEY, holder bigint, token bigint NOT NULL);
CREATE TABLE {SCHEMA}.version (format integer PRIMARY KEY);
INSERT INTO {SCHEMA}.version VALUES ({FORMAT});"""

HOW_TO_CREATE = (
    "A role that may create tables can run the SQL that `python -m agentic.durable.postgres` "
    f"prints, and grant this one the use of the schema {SCHEMA} and its tables"
)

_CREATING = int.from_bytes(b"agentic")


def has_tables(*, create: bool) -> Query[bool]:
    """Whether the tables are there, once we have made them if we may `create`."""
    (encodings,) = yield (
        "SELECT current_setting('server_encoding') = 'UTF8', "
        "current_setting('client_encoding') = 'UTF8'",
        (),
    )
    if not all(encodings):
        raise DurableError("the database and its connections must have the encoding UTF8")
    if create:  # Even `IF NOT EXISTS` fails when two processes race.
        yield "SELECT pg_advisory_xact_lock(?)", (_CREATING,)
    found = yield (
        "SELECT relname FROM pg_namespace LEFT JOIN pg_class "
        "ON relnamespace = pg_namespace.oid AND relname = 'version' WHERE nspname = ?",
        (SCHEMA,),
    )
    if found and found[0][0]:
        ((version,),) = yield f"SELECT max(format) FROM {SCHEMA}.version", ()
        if version != FORMAT:
            raise DurableError(
                f"it has format {version}, but this release reads {FORMAT}: upgrade agentic"
            )
        return True
    if create:
        if not found:  # A role that was given the schema may have no right to make one.
            yield CREATE_SCHEMA, ()
        yield CREATE_TABLES, ()
    return create
