"""A flow as a tree, a diagram or JSON, and the facts that follow from its shape."""

from agentic.describe.build import describe
from agentic.describe.calls import Calls
from agentic.describe.description import Description
from agentic.describe.description import notebook_bundle as notebook_bundle
from agentic.describe.formula import Formula
from agentic.describe.parts import Schema

__all__ = ["Calls", "Description", "Formula", "Schema", "describe"]
