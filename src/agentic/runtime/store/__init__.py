"""Recording model calls to a file, and replaying them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from agentic.runtime.models import Models
from agentic.runtime.seam import Seam


class Store:
    mode: str

    def session(
        self, inner: Seam, models: Models, preflight: Callable[[], None]
    ) -> AbstractAsyncContextManager[Seam]:
        raise NotImplementedError
