"""The names under which classes are stored, and finding a class again. Nothing is imported."""

import sys
from collections.abc import Iterator
from weakref import WeakValueDictionary

LIBRARY_NAMES = (
    "agentic.chat.chat:Chat",
    "agentic.chat.chat:Said",
    "agentic.chat.messages:Message",
    "agentic.contracts.media:Document",
    "agentic.contracts.media:Image",
    "agentic.contracts.showing:Shown",
    "agentic.contracts.types:Left",
    "agentic.contracts.types:Right",
    "agentic.durable.outcomes:Finished",
    "agentic.durable.outcomes:OpenWait",
    "agentic.durable.outcomes:RunInfo",
    "agentic.durable.outcomes:Waiting",
    "agentic.durable.steps:Mismatch",
    "agentic.durable.temporal.server:Gone",
    "agentic.flow.tool_errors:ToolFailed",
    "agentic.questions.answers:Choice",
    "agentic.questions.answers:Score",
    "agentic.questions.answers:YesNo",
    "agentic.questions.question:Question",
    "agentic.questions.question:Reading",
    "agentic.runtime.limits:Limits",
    "agentic.runtime.messages:Exchange",
    "agentic.runtime.messages:Judgement",
    "agentic.runtime.messages:LenientTurn",
    "agentic.runtime.messages:ModelId",
    "agentic.runtime.messages:ToolCall",
    "agentic.runtime.messages:ToolResult",
    "agentic.runtime.messages:Turn",
    "agentic.runtime.messages:Verdict",
    "agentic.runtime.metering:Ledger",
    "agentic.runtime.tool_calls:ShownText",
    "agentic.usage:Spend",
    "agentic.usage:Usage",
)
"""The stored names of the library's own classes, besides those in the public `agentic.errors`.

They look like paths, as they were in 0.1.0, but they never change. Such a class is found by its
own name in whichever of the library's modules it now lives.
"""

_STORED = {name.partition(":")[2]: name for name in LIBRARY_NAMES}

_known: WeakValueDictionary[str, type] = WeakValueDictionary()


def name_of(cls: type) -> str:
    """The name under which `find_class` finds `cls`."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    if _is_ours(cls.__module__):
        name = _STORED.get(cls.__qualname__, name)
    _known[name] = cls
    return name


def own_name(name: str) -> str:
    """A stored name without the module, function or class that held it."""
    path, bracket, arguments = name.partition(":")[2].partition("[")
    return path.rpartition(".")[2] + bracket + arguments


def find_class(name: str, *bases: type) -> type | None:
    """The loaded class called `name`, if it derives from one of `bases`."""
    found = _known.get(name) or _in_library(name) or _at_top_level(name) or _search(name, bases)
    if found is None and "[" in name:  # A generic model, which this process hasn't specialised.
        return find_class(name.partition("[")[0], *bases)
    if found is None or not issubclass(found, bases):
        return None
    _known[name] = found
    return found


def _is_ours(module: str) -> bool:
    return module.startswith("agentic.")


def _in_library(name: str) -> type | None:
    module, _, own = name.partition(":")
    loaded = filter(_is_ours, list(sys.modules)) if _is_ours(module) else ()
    found = (_at_top_level(f"{home}:{own}") for home in loaded)
    return next((cls for cls in found if cls and _is_ours(cls.__module__)), None)


def _at_top_level(name: str) -> type | None:
    module, _, qualname = name.partition(":")
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)  # A module's `__getattr__` might import.
    return found if isinstance(found, type) else None


def _search(name: str, bases: tuple[type, ...]) -> type | None:
    """A class made in a function, or one whose file is a script here and a module there."""
    module, _, qualname = name.partition(":")
    named = list(
        dict.fromkeys(cls for cls in with_subclasses(*bases) if cls.__qualname__ == qualname)
    )
    if exact := [cls for cls in named if cls.__module__ == module]:
        return exact[-1]
    moved = [cls for cls in named if "__main__" in (module, cls.__module__)]
    return moved[-1] if len({cls.__module__ for cls in moved}) == 1 else None


def with_subclasses(*bases: type) -> Iterator[type]:
    """`bases`, and every loaded class that derives from one."""
    for base in bases:
        yield base
        yield from with_subclasses(*type.__subclasses__(base))
