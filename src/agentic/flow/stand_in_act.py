"""The mark of an act that `stand_in` has put in place of another."""

from agentic.flow import nodes


class StandInAct(nodes.Act):
    """An act that its author has called harmless, so an evaluation runs it unasked."""
