"""What one walk over a core schema knows so far."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

from agentic._pydantic.generating import Core
from agentic.contracts.compiler.hooks import hooked_rules
from agentic.contracts.faults import path_text
from agentic.contracts.graph import Constrained, Node
from agentic.contracts.sets import SetSorter
from agentic.errors import ContractError

Found: TypeAlias = tuple[Node, Core]
"""A type's graph, and its core schema as changed to read our JSON data."""

ANY: Core = {"type": "any"}


class Context(ABC):
    def __init__(self, root: str, *, wire: bool, stored: bool, lenient: bool) -> None:
        self.root = root
        self.wire: bool = wire
        self.stored: bool = stored
        self.lenient: bool = lenient
        self.path: list[str | int] = []
        self.config: Mapping[str, Any] = {}
        self.originals: dict[str, Core] = {}
        self.sets: SetSorter = SetSorter()
        self.has_decimals = False
        self.has_secrets = False
        self.has_redactions = False

    @abstractmethod
    def visit(self, core: Core) -> Found: ...

    @abstractmethod
    def as_data(self, core: Core | None) -> Node:
        """The graph of `core` in its natural form, made apart from this walk's."""

    def under(self, step: str | int, core: Core | None) -> Found:
        self.path.append(step)
        found = self.visit(core or ANY)
        self.path.pop()
        return found

    def hooked(self, node: Node, core: Core, *, whole: bool = False) -> Node:
        """`node` with the choices and bounds that the hooks on `core` give a model."""
        rules = hooked_rules(core, self.originals, whole=whole) if self.wire else None
        return Constrained(node, {}, hooked=rules) if rules else node

    def refuse(self, problem: str) -> ContractError:
        return ContractError(f"{path_text(self.root, self.path)} has no contract: {problem}")


def constrained(node: Node, keywords: Mapping[str, Any]) -> Node:
    """`node` with those of `keywords` that have a value."""
    stated = {key: value for key, value in keywords.items() if value not in (None, "")}
    return Constrained(node, stated) if stated else node
