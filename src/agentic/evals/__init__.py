"""Measuring how well a flow answers. It needs the `evals` extra."""

from agentic.errors import needs_extra

with needs_extra("evals"):
    from agentic.evals.comparison import ChangedRow, Comparison, compare
    from agentic.evals.estimates import Estimate
    from agentic.evals.evaluation import evaluate
    from agentic.evals.judgements import Calibration
    from agentic.evals.report import Report
    from agentic.evals.rows import ScoredRow

__all__ = [
    "Calibration",
    "ChangedRow",
    "Comparison",
    "Estimate",
    "Report",
    "ScoredRow",
    "compare",
    "evaluate",
]
