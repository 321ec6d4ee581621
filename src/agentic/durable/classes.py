"""Finding a class by its name among those already loaded. Nothing is ever imported."""

import sys
from collections.abc import Iterator
from weakref import WeakValueDictionary

_known: WeakValueDictionary[str, type] = WeakValueDictionary()


def name_of(cls: type) -> str:
    """The name under which `find_class` finds `cls`."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    _known[name] = cls
    return name


def find_class(name: str, *bases: type) -> type | None:
    """The class called `name`, if it derives from one of `bases`."""
    found = _known.get(name) or _at_top_level(name) or _search(name, bases)
    if found is None or not issubclass(found, bases):
        return None
    _known[name] = found
    return found


def _at_top_level(name: str) -> type | None:
    module, _, qualname = name.partition(":")
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)  # A module's `__getattr__` might import.
    return found if isinstance(found, type) else None


def _search(name: str, bases: tuple[type, ...]) -> type | None:
    """A class made in a function, or one whose file is a script here and a module there."""
    module, _, qualname = name.partition(":")
    named = list(dict.fromkeys(cls for cls in _family(*bases) if cls.__qualname__ == qualname))
    if exact := [cls for cls in named if cls.__module__ == module]:
        return exact[-1]
    moved = [cls for cls in named if "__main__" in (module, cls.__module__)]
    return moved[-1] if len({cls.__module__ for cls in moved}) == 1 else None


def _family(*bases: type) -> Iterator[type]:
    for base in bases:
        yield base
        yield from _family(*type.__subclasses__(base))
