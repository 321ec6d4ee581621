"""What a worker knows that no history holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from agentic.durable.temporal.versions import Version
from agentic.flow.agentic import Erased
from agentic.runtime.live import Live
from agentic.stored.typed_values import StoredType


@dataclass(frozen=True)
class Program:
    """A flow, ready to be run by workflows."""

    flow: Erased
    version: Version
    takes: StoredType
    live: Live
    """It keeps time and handles failures. No workflow calls its models or its acts."""
    on_start: Callable[[Any], None] | None = None
    """Is given the seam of each workflow, so that a replay can be looked into."""


programs: WeakValueDictionary[tuple[str, str], Program] = WeakValueDictionary()
"""By namespace and task queue. The SDK makes each workflow itself, and hands it nothing."""
