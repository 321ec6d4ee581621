"""A flow as a tree, a diagram or JSON, and the facts that follow from its shape."""

from agentic.describe.calls import Calls
from agentic.describe.description import Description, Schema, notebook_bundle
from agentic.describe.formula import Formula
from agentic.describe.reading import describe
from agentic.describe.text import printable

__all__ = ["Calls", "Description", "Formula", "Schema", "describe", "notebook_bundle", "printable"]
