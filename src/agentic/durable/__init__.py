"""Runs that survive a crash and wait for people: on SQLite, on Postgres, or on Temporal."""

from agentic.durable.durable import Durable
from agentic.durable.keys import idempotency_key
from agentic.durable.outcomes import Finished, OpenWait, RunInfo, Waiting
from agentic.durable.runs import Runs

__all__ = ["Durable", "Finished", "OpenWait", "RunInfo", "Runs", "Waiting", "idempotency_key"]
