"""The words that a class's author wrote about it and its attributes."""

import ast
import inspect
import linecache
import re
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

from typing_extensions import Format, get_annotations

from agentic._pydantic.classes import generic_origin
from agentic.contracts.typeforms import per_class

_LIBRARIES = {"pydantic", "typing_extensions", "builtins", "enum", "typing", "abc"}
_LINE_WRAP = re.compile(r"(?<=\S)\n(?![\s*-]|\d+[.)] )")


def class_doc(cls: type) -> str:
    """The class's own docstring, unless Python or a library wrote it."""
    cls = generic_origin(cls)
    doc = vars(cls).get("__doc__")
    if not isinstance(doc, str) or _is_library(cls):
        return ""
    generated = re.fullmatch(rf"{re.escape(cls.__name__)}(\(.*\))?", doc, re.DOTALL)
    return "" if generated else _tidy(doc)


@per_class
def attribute_docs(cls: type[object]) -> Mapping[str, str]:
    """The string under each attribute, for the class and its bases. Empty without source."""
    docs: dict[str, str] = {}
    # A TypedDict's bases are missing from its MRO.
    for base in reversed((*cls.__bases__, *vars(cls).get("__orig_bases__", ()))):
        if isinstance(base, type) and not _is_library(base):
            docs |= attribute_docs(base)
    names = {*vars(cls), *get_annotations(cls, format=Format.FORWARDREF)}
    for source in _sources(cls):
        if found := _classes(source).get(cls.__qualname__):
            # One name may be defined twice, as in the two arms of an `if`.
            own = max(reversed(found), key=lambda attributes: len(names & attributes.keys()))
            return docs | {name: doc for name, doc in own.items() if doc}
    return docs


def _is_library(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in _LIBRARIES


def _tidy(doc: str) -> str:
    return _LINE_WRAP.sub(" ", inspect.cleandoc(doc)).strip()


def _sources(cls: type) -> Iterator[str]:
    module = sys.modules.get(cls.__module__)
    if file := getattr(module, "__file__", None):
        linecache.checkcache(file)
        yield "".join(linecache.getlines(file, vars(module)))
    elif cls.__module__ == "__main__":
        # A notebook keeps its cells in `linecache`, as entries with no modification time.
        for entry in reversed(list(linecache.cache.values())):
            if len(entry) == 4 and entry[1] is None:
                source = "".join(entry[2])
                if f"class {cls.__name__}" in source:
                    yield source


@lru_cache(32)
def _classes(source: str) -> Mapping[str, list[dict[str, str]]]:
    """Each class in `source` by qualified name, as its attributes and their docstrings."""
    classes: dict[str, list[dict[str, str]]] = {}

    def visit(parent: ast.AST, scope: str) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.ClassDef):
                classes.setdefault(scope + node.name, []).append(dict(_attributes(node)))
                visit(node, f"{scope}{node.name}.")
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                visit(node, f"{scope}{node.name}.<locals>.")
            elif not isinstance(node, ast.expr):
                visit(node, scope)

    try:
        visit(ast.parse(source), "")
    except SyntaxError:
        return {}
    return classes


def _attributes(node: ast.ClassDef) -> Iterator[tuple[str, str]]:
    for statement, following in pairwise([*node.body, None]):
        match statement:
            case ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]):
                match following:
                    case ast.Expr(ast.Constant(str(doc))):
                        yield name, _tidy(doc)
                    case _:
                        yield name, ""
            case _:
                pass
