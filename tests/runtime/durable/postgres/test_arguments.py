"""What `Durable` says about Postgres before it connects."""

import subprocess
import sys

import pytest

from agentic import Runtime
from agentic.durable import Durable
from agentic.errors import ConfigError
from tests.runtime.durable.kit import approve

URL = "postgresql://127.0.0.1/shop"


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({}, "either `path`"),
        ({"path": "runs.db", "postgres": URL, "name": "a"}, "either `path`"),
        ({"path": "runs.db", "name": "a"}, "either `path`"),
        ({"path": URL}, "as `postgres`"),
        ({"path": "sqlite:///runs.db"}, "not a URL"),
        ({"postgres": "postgresql+psycopg://127.0.0.1/shop", "name": "a"}, "remove `.psycopg`"),
        ({"postgres": URL}, "give this one a `name`"),
        ({"postgres": URL, "name": "a\0"}, "printable"),
        ({"postgres": "", "name": "a"}, "isn't a URL"),
        ({"postgres": "runs.db", "name": "a"}, "isn't a URL"),
        ({"postgres": {}, "name": "a"}, "but got dict"),
    ],
)
def test_a_wrong_place_is_explained(place, message):
    with pytest.raises(ConfigError, match=message):
        Durable(approve, takes=int, runtime=Runtime(), **place)


def test_psycopg_loads_on_use_and_its_absence_is_explained():
    program = f"""if True:
        import sys
        from agentic import Runtime, identity
        from agentic.durable import Durable
        assert "psycopg" not in sys.modules
        sys.modules["psycopg_pool"] = None
        Durable(identity(int), takes=int, runtime=Runtime(), postgres={URL!r}, name="a")
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install ".[postgres]"' in done.stderr
