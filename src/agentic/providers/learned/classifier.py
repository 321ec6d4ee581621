"""A linear classifier over a text's embedding and its words."""

from dataclasses import dataclass

import numpy as np

from agentic.providers.learned.embedding import Embedded, Floats, Integers


def terms_of(tokens: Integers) -> Integers:
    """Each distinct token and pair of neighbouring tokens, as one number."""
    return np.unique(np.concatenate([tokens, (tokens[:-1] + 1) << 32 | tokens[1:]]))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms that a classifier knows. They hold what an embedding blurs, such as a name."""

    terms: Integers
    """In ascending order."""
    rarity: Floats
    """Each term's inverse document frequency."""

    def weigh(self, terms: Integers) -> tuple[Integers, Floats]:
        """The places of those that are known, and their weights, as a vector of length 1."""
        places = self.terms.searchsorted(terms)
        places = places[self.terms.searchsorted(terms, "right") > places]
        weights = self.rarity[places]
        return places, weights / np.sqrt(weights @ weights)


@dataclass(frozen=True, eq=False)
class Classifier:
    """What was learned of one question. Each matrix has a column for each option."""

    digest: str
    """Of all that it was learned from, and not of the weights, whose last bits vary by machine."""
    vocabulary: Vocabulary
    by_vector: Floats
    by_term: Floats
    bias: Floats

    def logits(self, text: Embedded) -> Floats:
        """One for each option."""
        places, weights = self.vocabulary.weigh(terms_of(text.tokens))
        return text.vector @ self.by_vector + weights @ self.by_term[places] + self.bias

    def probabilities(self, text: Embedded) -> tuple[float, ...]:
        """One for each option."""
        logits = self.logits(text)
        odds = np.exp(logits - logits.max(), dtype=np.float64)
        return tuple((odds / odds.sum()).tolist())
