"""Fitting a logistic regression to soft labels, and calibrating it on rows that it hasn't seen.

SciPy does the optimizing. The losses are written here because scikit-learn's classifiers and
calibrators take one hard label a row: another judge's probabilities would need a copy of each row
for every option.
"""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

from agentic.providers.learned.classifier import Classifier, Vocabulary, terms_of
from agentic.providers.learned.embedding import Embedded, Integers

Array: TypeAlias = NDArray[Any]

_LIMITING_THREADS = Lock()  # The limit is the process's, so two that overlap could leave it set.
_PENALTY = 0.06
_MOST_TERMS = 30_000
_FOLDS = 10
_ENOUGH_HELD_OUT = 900
"""Rows outside the commonest option. More would cost a fit each, and hardly move the result."""


def train(
    texts: Sequence[Embedded],
    counts: Sequence[Sequence[float]],
    hints: Sequence[Embedded],
    digest: str,
) -> Classifier:
    """Learn from `texts`, and from `hints`, which are none or one for each option."""
    labels = np.array(counts, np.float32)
    labels *= len(labels) / labels.sum()  # Copies weigh more, but are no more evidence.
    targets = np.vstack([labels, np.eye(len(hints), labels.shape[1], dtype=np.float32)])
    vectors = np.array([text.vector for text in (*texts, *hints)])
    terms = [terms_of(text.tokens) for text in (*texts, *hints)]

    def fitted(rows: Array) -> Classifier:
        return _fit(vectors[rows], [terms[int(row)] for row in rows], targets[rows], digest)

    # Dealing the rows out by option gives each fold its share of the rare ones.
    options = labels.argmax(axis=1)
    shuffled = np.random.RandomState(0).permutation(len(texts))
    dealt = shuffled[options[shuffled].argsort(kind="stable")]
    everything, commonest = np.arange(len(targets)), np.bincount(options).argmax()
    held_out: list[int] = []
    logits: list[Array] = []
    for fold in range(min(_FOLDS, len(texts))):
        rows = dealt[fold::_FOLDS]
        rest = np.delete(everything, rows)
        classifier, prior = fitted(rest), _log_prior(targets[rest])
        logits += (classifier.logits(texts[int(row)]) - prior for row in rows)
        held_out += rows.tolist()
        if (options[held_out] != commonest).sum() >= _ENOUGH_HELD_OUT:
            break
    slope, shift = _calibration(np.array(logits), labels[held_out], _log_prior(labels))
    whole = fitted(everything)
    bias = slope * (whole.bias - _log_prior(targets)) + shift
    by_vector, by_term = whole.by_vector * slope, whole.by_term * slope
    return Classifier(digest, whole.vocabulary, by_vector, by_term, bias.astype(np.float32))


def _fit(vectors: Array, terms: Sequence[Integers], targets: Array, digest: str) -> Classifier:
    # Terms mislead while examples are few. From ten an option to a hundred, their part doubles.
    rarer = np.sort(targets.sum(axis=0))[:-1].mean()
    term_scale = float(np.log10(rarer.clip(10, 100))) / 2
    vocabulary = _vocabulary(terms)
    places, weights = zip(*map(vocabulary.weigh, terms), strict=True)
    starts = np.cumsum([0, *map(len, places)])
    sparse = csr_array(
        (np.concatenate(weights) * term_scale, np.concatenate(places), starts),
        shape=(len(terms), len(vocabulary.terms)),
    )
    # Models differ in how far apart they put texts, and one penalty has to suit them all.
    centre = vectors.mean(axis=0)
    spread = max(float(np.sqrt(vectors.var(axis=0).sum())), 1e-3)
    dense = np.hstack([np.ones((len(terms), 1), np.float32), (vectors - centre) / spread])
    prior = _log_prior(targets)

    def split(flat: Array) -> list[Array]:
        return np.split(flat.astype(np.float32).reshape(-1, len(prior)), [dense.shape[1]])

    def loss(flat: Array) -> tuple[float, Array]:
        by_vector, by_term = split(flat)
        value, errors = _cross_entropy(dense @ by_vector + sparse @ by_term + prior, targets)
        gradient = np.vstack([dense.T @ errors, sparse.T @ errors]).ravel()
        return value + _PENALTY * float(flat @ flat) / 2, gradient + _PENALTY * flat

    size = (dense.shape[1] + len(vocabulary.terms)) * len(prior)
    by_vector, by_term = split(_minimum(loss, size, tolerance=1e-4))
    slopes = by_vector[1:] / spread
    bias = prior + by_vector[0] - centre @ slopes
    return Classifier(digest, vocabulary, slopes, by_term * term_scale, bias)


def _vocabulary(terms: Sequence[Integers]) -> Vocabulary:
    found, rows = np.unique(np.concatenate(terms), return_counts=True)
    commonest = np.sort((-rows).argsort(kind="stable")[:_MOST_TERMS])
    kept = commonest[rows[commonest] > 1]
    rarity = 1 + np.log((1 + len(terms)) / (1 + rows[kept]))
    return Vocabulary(found[kept], rarity.astype(np.float32))


def _calibration(logits: Array, labels: Array, prior: Array) -> tuple[float, Array]:
    """Platt scaling: the slope, and each option's shift, that best fit the held-out `logits`."""
    # One mistake is imagined, so that a few rows with none don't make the judge certain.
    weights = labels.sum(axis=1, keepdims=True)
    doubt = 1 / (len(labels) + 2)
    targets = (1 - doubt) * labels + doubt * weights * np.exp(prior)
    # Where the rows say little, the fit stays as it was. Many shifts would only fit noise.
    penalty = np.array([1, *[(len(prior) - 1) ** 2] * len(prior)])

    def loss(flat: Array) -> tuple[float, Array]:
        scaled = np.exp(flat[0]) * logits
        value, errors = _cross_entropy(scaled + prior + flat[1:], targets)
        gradient = np.array([(errors * scaled).sum(), *errors.sum(axis=0)])
        return value + float((penalty * flat) @ flat) / 2, gradient + penalty * flat

    best = _minimum(loss, 1 + len(prior), tolerance=1e-8)
    return float(np.exp(best[0])), prior + best[1:]


def _log_prior(targets: Array) -> Array:
    counts = targets.sum(axis=0) + 0.5
    logs: Array = np.log(counts / counts.sum())
    return logs


def _cross_entropy(logits: Array, targets: Array) -> tuple[float, Array]:
    """Its value, and its gradient by the logits."""
    logs = log_softmax(logits, axis=1)
    errors = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
    return -float((targets * logs).sum(dtype=np.float64)), errors


def _minimum(loss: Callable[[Array], tuple[float, Array]], size: int, tolerance: float) -> Array:
    # NumPy and SciPy each have BLAS threads, which spin while the other's work. With them, these
    # small products took over ten times as long.
    with _LIMITING_THREADS, threadpool_limits(1, "blas"):
        found = minimize(
            loss,
            np.zeros(size),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 200, "maxcor": 5, "ftol": tolerance},
        )
    return found.x
