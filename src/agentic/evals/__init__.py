"""Measuring how well a flow answers. It needs the `evals` extra."""

from importlib.util import find_spec

from agentic.errors import needs_extra

with needs_extra("evals"):
    from agentic.evals.changes import ChangedRow
    from agentic.evals.comparison import Comparison, compare
    from agentic.evals.estimates import Estimate
    from agentic.evals.evaluation import evaluate
    from agentic.evals.judgements import Calibration
    from agentic.evals.report import Report
    from agentic.evals.rows import ScoredRow
    from agentic.evals.thresholds import NoThreshold, Threshold, threshold

    # It is slow to load, so a report loads it on use: too late to learn that it isn't there.
    if not find_spec("sklearn"):
        raise ModuleNotFoundError(name="scikit-learn")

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
