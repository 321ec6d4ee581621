"""Finding what `module:name` or `file.py:name` stands for."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from agentic.cli.console import divert_prints
from agentic.flow import Agentic
from agentic.flow.agentic import Erased
from agentic.questions import Questions


def load_flow(target: str) -> Erased:
    """The flow that `target` names."""
    found: Any = load(target, Agentic)  # The types of its ends were erased when it was built.
    flow: Erased = found
    if not isinstance(found, Agentic):
        holds_one = isinstance(getattr(found, "flow", None), Agentic)
        way = f": name {target}.flow, or use `agentic runs` for its runs" if holds_one else ""
        kind = kind_of(found)
        way = ": wrap it in `judge(...)`" if isinstance(found, Questions) else way
        raise click.ClickException(f"{target} must be a flow, but is of type {kind}{way}")
    return flow


def load(target: str, wanted: type = object) -> object:
    """The object that `target` names. If there is none, the message lists those of `wanted`."""
    module, name = module_of(target)
    found: object = module
    for part in name.split("."):
        if not hasattr(found, part):
            others = [key for key, value in vars(module).items() if type(value) is wanted]
            listed = f"; try {', '.join(others)}" if others else ""
            raise click.ClickException(f"{target.rpartition(':')[0]} has no {name!r}{listed}")
        found = getattr(found, part)
    return found


def module_of(target: str) -> tuple[ModuleType, str]:
    """The module that `target` names, imported, and the name to look up in it."""
    divert_prints()
    place, _, name = target.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise click.ClickException(f"expected module:name or file.py:name, but got {target!r}")
    _put_on_path(Path.cwd())
    try:
        return _from_file(Path(place)) if place.endswith(".py") else _from_name(place), name
    except SystemExit:
        raise click.ClickException(
            f'{place} exits when it is imported: put its script under `if __name__ == "__main__":`'
        ) from None


def kind_of(value: object) -> str:
    """The name of the class of `value`."""
    return type(value).__name__


def _from_name(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.replace("-", "_").split(".")):
        raise click.ClickException(f"{name!r} is neither a module's name nor a file ending in .py")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and something that it imports is not.
        raise click.ClickException(
            f"there is no module {name!r} here or installed; for a file, write path/to/file.py:name"
        ) from error


def _from_file(file: Path) -> ModuleType:
    """Import `file` under the name that its neighbours use, so that all share one copy of it."""
    if not file.is_file():
        raise click.ClickException(f"there is no file {file}")
    file = file.resolve()
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(file):
            return module
    root = file.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    _put_on_path(root)
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if root != file.parent:
        return importlib.import_module(name)
    if name in sys.modules or "." in name:  # Such as `email.py`.
        name = f"_target_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader  # There is one for every `.py` file.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _put_on_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
