"""Names for tools and their arguments that every provider accepts."""

import re
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256

_LONGEST = 64
_DIGEST = 8


def portable_names(names: Iterable[str], prefix: str = "") -> dict[str, str]:
    """A distinct name for each of `names`, whatever their order. One that is valid is kept."""
    cleaned = {name: re.sub(r"[^a-zA-Z0-9_-]", "_", prefix + name) for name in names}
    uses = Counter(cleaned.values())

    def distinct(name: str, clean: str) -> str:
        if 0 < len(clean) <= _LONGEST and (uses[clean] == 1 or clean == prefix + name):
            return clean
        digest = sha256(ascii(name).encode()).hexdigest()[:_DIGEST]
        return f"{clean[: _LONGEST - _DIGEST - 1]}_{digest}"

    return {name: distinct(name, clean) for name, clean in cleaned.items()}
