"""Finds the photos in which the person was not looking at their dot."""

from itertools import product

import numpy as np

from alfa_runtime.common.base import Array
from alfa_runtime.geometry.angles import error_deg

_OUTLIER_DEG = 8
"""From the other photos of the same dot."""
LEAST_DOTS = 5
"""With fewer, a wrong dot is much like a wrong gain."""
_WRONG_DOT = 0.05 / np.radians(30) ** 2
"""The chance of one, spread over where it may then lie."""
_NOISES = np.radians([1, 2, 4])
_GAIN_ERRORS = 0.12, 0.35


def find_outliers(dots: Array, predictions: Array, labels: Array) -> Array:
    """Which of n photos to leave out, given each one's dot as a number, and (n, 2) angles."""
    residuals, is_outlier = labels - predictions, np.zeros(len(dots), bool)
    groups = [np.flatnonzero(dots == dot) for dot in np.unique(dots)]
    usual = np.array([np.median(residuals[group], 0) for group in groups])
    for group, miss in zip(groups, usual, strict=True):
        if len(group) > 2:
            is_outlier[group] = error_deg(residuals[group], miss) > _OUTLIER_DEG
    places = np.array([np.median(labels[group], 0) for group in groups])

    kept = np.ones(len(groups), bool)
    # A fifth of them at most, or the rest could not be trusted either.
    for _ in range(len(groups) // LEAST_DOTS):
        worst, odds = _most_suspect(places[kept], usual[kept])
        if odds < 1:
            break
        worst = int(np.flatnonzero(kept)[worst])
        kept[worst], is_outlier[groups[worst]] = False, True
    return is_outlier


def _most_suspect(places: Array, residuals: Array) -> tuple[int, float]:
    """The dot that is likeliest to be wrong, and the odds that it is.

    The residuals are an offset, a gain error and noise, of unknown sizes. For each assumed
    size, one inverse gives how likely each dot is, given the others.
    """
    centred, whole, without = places - places.mean(0), [], []
    for noise, gain in product(_NOISES, _GAIN_ERRORS):
        covariance = 0.3**2 + gain**2 * centred @ centred.T + noise**2 * np.eye(len(places))
        inverse = np.linalg.inv(covariance)
        weights, precision = inverse @ residuals, inverse.diagonal()
        likelihood = -np.linalg.slogdet(2 * np.pi * covariance)[1] - (residuals * weights).sum() / 2
        alone = np.log(precision / (2 * np.pi)) - (weights**2).sum(1) / precision / 2
        whole.append(likelihood)
        without.append(likelihood - alone)
    odds = np.logaddexp.reduce(without) + np.log(_WRONG_DOT) - np.logaddexp.reduce(whole)
    return int(odds.argmax()), float(np.exp(min(odds.max(), 50)))
