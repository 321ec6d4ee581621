"""A value for a person to look at, who can do without the parts that no model could read."""

from typing import Any

from agentic.contracts.declared import Declared
from agentic.contracts.hiding import Typed
from agentic.contracts.showing import Presenter, Shown


def show_leniently(value: object, known: Declared) -> Shown:
    """As `show`, with a placeholder such as `<264 bytes>` for each part that it would refuse."""
    try:
        return LenientPresenter().shown(Typed(value, known))
    except Exception:  # Its secrets can't be hidden.
        return Shown(LenientPresenter().placeholder(value))


class LenientPresenter(Presenter):
    """Shows a placeholder for each part that has no contract."""

    def __init__(self) -> None:
        super().__init__()
        self._around: set[int] = set()

    def show(self, value: Any, room: int) -> Any:
        if id(value) in self._around:
            return self.placeholder(value)
        self._around.add(id(value))
        try:
            return super().show(value, room)
        except Exception:  # A serializer may raise anything.
            return self.placeholder(value)
        finally:
            self._around.remove(id(value))

    def placeholder(self, value: object) -> str:
        if isinstance(value, bytes | bytearray):
            return f"<{len(value)} bytes>"
        return f"<{type(value).__name__}>"
