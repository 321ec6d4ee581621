"""Measuring how well a flow answers. It needs the `evals` extra."""

from agentic.errors import needs_extra

with needs_extra("evals"):
    from agentic.evals.comparison import ChangedRow, Comparison, compare
    from agentic.evals.estimates import Estimate
    from agentic.evals.evaluation import evaluate
    from agentic.evals.judgements import Calibration
    from agentic.evals.report import Report
    from agentic.evals.rows import ScoredRow
    from agentic.evals.thresholds import NoThreshold, Threshold, threshold

__all__ = [
    "Calibration",
    "ChangedRow",
    "Comparison",
    "Estimate",
    "NoThreshold",
    "Report",
    "ScoredRow",
    "Threshold",
    "compare",
    "evaluate",
    "threshold",
]
