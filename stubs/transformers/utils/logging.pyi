from collections.abc import Callable
from typing import TypeAlias

_Hook: TypeAlias = Callable[[Callable[..., object], tuple[object, ...], dict[str, object]], object]

def set_tqdm_hook(hook: _Hook | None) -> _Hook | None: ...
