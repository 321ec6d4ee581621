"""Recording model calls to a file, and replaying them."""

from agentic.runtime.store.recording import Mode
from agentic.runtime.store.store import Store

__all__ = ["Mode", "Store"]
