"""Questions for a decision model, and their answers."""

from agentic.questions.answers import Choice, Score, YesNo
from agentic.questions.asking import Questions, ask, choice, score, yes_no
from agentic.questions.question import Question, Reading

__all__ = [
    "Choice",
    "Question",
    "Questions",
    "Reading",
    "Score",
    "YesNo",
    "ask",
    "choice",
    "score",
    "yes_no",
]
