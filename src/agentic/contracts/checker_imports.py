"""The names that a module binds under `if TYPE_CHECKING:`. Such a type may still hide secrets."""

import ast
import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module


@cache
def names_for_checkers(module: str) -> Mapping[str, tuple[str, str] | None]:
    """Each such name, with the module and the name that it is imported from, if it is."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError, SyntaxError):
        return {}
    names: dict[str, tuple[str, str] | None] = {}
    for block in ast.walk(tree):
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING"):
            for line in block.body:
                names |= _bound_by(line)
    return names


def imported_for_checkers(module: str, name: str) -> object:
    """What a checker takes `name` for, or None if that doesn't exist at run time."""
    if not (source := names_for_checkers(module).get(name)):
        return None
    path, attribute = source
    package = sys.modules[module].__package__
    try:
        found = import_module(path, package)
        if attribute and not hasattr(found, attribute):
            return import_module(f"{found.__name__}.{attribute}")
    except Exception:  # Stubs have no module, and importing one may raise anything.
        return None
    return getattr(found, attribute) if attribute else found


def _bound_by(line: ast.stmt) -> dict[str, tuple[str, str] | None]:
    if isinstance(line, ast.ImportFrom):
        path = "." * line.level + (line.module or "")
        return {each.asname or each.name: (path, each.name) for each in line.names}
    if isinstance(line, ast.Import):
        paths = {each.asname or each.name.partition(".")[0]: each for each in line.names}
        return {name: (each.name if each.asname else name, "") for name, each in paths.items()}
    if isinstance(line, ast.ClassDef):
        return {line.name: None}
    stored = (n for n in ast.walk(line) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return dict.fromkeys(name.id for name in stored)
