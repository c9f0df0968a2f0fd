"""The sampler's distribution in float64 NumPy, and a test of draws against it."""

import numpy as np


def distribution(logits, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    """The probability of each token of one row."""
    logits = np.asarray(logits, np.float64)
    weights = np.exp((logits - logits.max()) / temperature)
    order = np.argsort(-logits, kind="stable")
    if top_k:
        weights[order[top_k:]] = 0
    before = np.concatenate([[0], np.cumsum(weights[order])])
    greater = before[np.searchsorted(-logits[order], -logits, side="left")]
    if top_p < 1:
        weights[greater >= top_p * before[-1]] = 0
    weights[weights < min_p] = 0
    return weights / weights.sum()


def assert_drawn_from(tokens, probabilities):
    """No token is impossible, and a chi-square test passes at about one in a million."""
    tokens = np.ravel(tokens)
    assert probabilities[tokens].min() > 0
    # From the rarest token up, bins close at 25 expected draws, so that the tail is tested too.
    order = np.argsort(probabilities, kind="stable")
    expected = probabilities[order] * tokens.size
    starts = np.cumsum(expected) - expected
    bins = np.unique(np.minimum(starts // 25, max(tokens.size // 25 - 1, 0)), return_inverse=True)[
        1
    ]
    observed = np.bincount(bins, np.bincount(tokens, minlength=order.size)[order])
    expected = np.bincount(bins, expected)
    freedom = expected.size - 1
    if freedom:
        statistic = ((observed - expected) ** 2 / expected).sum()
        # The Wilson-Hilferty normal approximation.
        spread = np.sqrt(2 / (9 * freedom))
        assert (np.cbrt(statistic / freedom) - 1 + spread**2) / spread < 4.75
