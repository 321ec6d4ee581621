"""Every use of pydantic's internals, and every difference between its versions.

Outside this package, code reads only pydantic's documented API and core schemas.
"""

from pydantic.version import version_short

NEWEST_TESTED = (2, 14)
VERSION: tuple[int, ...] = tuple(map(int, version_short().split(".")))
