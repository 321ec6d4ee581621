"""Where a database is. Nothing here shows a password."""

import os
import re
from typing import Any

import psycopg
from psycopg import Connection, ConnectionInfo
from psycopg.conninfo import conninfo_to_dict

from agentic.durable.postgres.statements import SILENCE_SECONDS
from agentic.errors import ConfigError

# Without these, a server that has vanished would hold a call for many minutes.
_DEFAULTS = {
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10),
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 1000 * SILENCE_SECONDS,
    "fallback_application_name": "agentic",
}


class ServerAddress:
    """The parameters of a connection."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters

    @classmethod
    def parse(cls, url: str) -> "ServerAddress":
        """The address in a URL or a libpq connection string."""
        if scheme := re.match(r"postgres(?:ql)?(\+\w+)://", url):
            raise ConfigError(f"`postgres` takes a URL with no driver in it: remove `{scheme[1]}`")
        try:
            parameters = conninfo_to_dict(url) if url.strip() and "\x00" not in url else None
        except (psycopg.Error, UnicodeError):  # Its message quotes the URL.
            parameters = None
        if parameters is None or _has_split_password(parameters):
            raise ConfigError(
                "`postgres` isn't a URL like postgresql://user:password@host:5432/database. "
                "In a password, percent-encode characters such as @, / and %"
            )
        return cls(parameters)

    @classmethod
    def of(cls, info: ConnectionInfo) -> "ServerAddress":
        """The address that an open connection was made with."""
        return cls({**info.get_parameters(), "password": info.password or None})

    def __str__(self) -> str:
        name, host, port = map(self._parameters.get, ("dbname", "host", "port"))
        where = f" at {host}{f':{port}' if port else ''}" if host else ""
        return f"the Postgres database{f' {name}' if name else ''}{where}"

    def connect(self) -> Connection[Any]:
        """A new connection. It prepares no statement, which PgBouncer might lose."""
        parameters: dict[str, Any] = _DEFAULTS | self._parameters | {"client_encoding": "UTF8"}
        return Connection.connect(autocommit=True, prepare_threshold=None, **parameters)


def _has_split_password(parameters: dict[str, Any]) -> bool:
    """libpq takes the rest of a password with a bare @ or / for these, and errors show them."""
    host, port, name = (str(parameters.get(key, "")) for key in ("host", "port", "dbname"))
    return "@" in host[1:] or "@" in name or not re.fullmatch(r"[\d,]*", port)
