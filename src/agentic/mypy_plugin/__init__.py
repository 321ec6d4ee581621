"""A mypy plugin that says what is wrong with a flow in the flow's own terms.

```toml
[tool.mypy]
plugins = ["agentic.mypy_plugin"]
```

Its rules use some of mypy's internals. Where those differ, it leaves a call to mypy alone.
"""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias

from mypy.plugin import Plugin, ReportConfigContext

__all__ = ["plugin"]

_Hook: TypeAlias = Callable[[Any], Any]  # Each kind of hook has a context of its own.


def plugin(version: str) -> type[Plugin]:
    """The entry point that mypy calls."""
    try:
        from agentic.mypy_plugin.rules import result_hook, signature_hook
    except Exception:
        return Plugin

    class AgenticPlugin(Plugin):
        def get_function_signature_hook(self, fullname: str) -> _Hook | None:
            return _guarded(signature_hook(fullname), "default_signature")

        def get_function_hook(self, fullname: str) -> _Hook | None:
            return _guarded(result_hook(fullname), "default_return_type")

        get_method_signature_hook = get_function_signature_hook
        get_method_hook = get_function_hook

        def report_config_data(self, ctx: ReportConfigContext) -> str:
            return _version()

    return AgenticPlugin


def _guarded(hook: _Hook | None, default: str) -> _Hook | None:
    """`hook`, which gives its context's `default` if it fails."""
    if hook is None:
        return None

    def guarded(ctx: Any) -> object:
        try:
            return hook(ctx)
        except Exception:
            return getattr(ctx, default)

    return guarded


@cache
def _version() -> str:
    """Changes with any rule, so that no cached verdict outlives it. mypy hashes only this file."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
