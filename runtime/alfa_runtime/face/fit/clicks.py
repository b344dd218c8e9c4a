"""Learns from clicks, one at a time, in constant memory.

The gaze's error is modelled as a Gaussian process: a linear readout of the network's features, an
offset that drifts and sometimes jumps, and noise. A click was either looked at or fell anywhere on
the screen. The last clicks are solved together, so that each is judged again by later ones. An
older click leaves its share in the readout, and is forgotten.
"""

from typing import NamedTuple

import numpy as np

from alfa_runtime.common.base import Array

WINDOW = 96

# Variances of each angle, chosen on the development sets and on rendered people.
_NOISE = np.radians(1.6) ** 2
_OFFSET = np.radians(6) ** 2
_DRIFT = 0.002 * _NOISE
"""Added to the offset's with each click."""
_JUMP = np.radians(8) ** 2
_READOUT = 300 * _NOISE
"""For a change in the features as large as they are."""
_LEFT_BY_A_FIT = 0.3
"""The share of the offset's and the readout's that a profile leaves."""

_NOT_LOOKED_AT = 0.15
_LEAST_WEIGHT = 1e-4
_JUMP_CHANCE, _JUMP_CLICKS = 0.01, range(2, 7)
_EVIDENCE_RANGE, _ENOUGH_EVIDENCE = (-3, 12), np.array([1, 2])
_PROOF = 8
_NEIGHBOURS = 4


class Correction(NamedTuple):
    readout: Array
    offset: Array

    def __call__(self, features: Array) -> Array:
        """The (pitch, yaw) to add to the network's."""
        return np.einsum("af,f->a", self.readout, features) + self.offset


class ClickLearner:
    """Its products are `einsum`s: BLAS would start threads that spin on into the next frame."""

    def __init__(self, features: Array, personal: bool) -> None:
        """`features` are of any look of this person. `personal` is whether a profile is in use."""
        share = _LEFT_BY_A_FIT if personal else 1
        self._centre, self._count = features, 0
        self._scale = share * _READOUT / (float(np.square(features).sum()) + 1e-12)
        self._variance = share * _OFFSET
        """The offset's, as of the last click."""
        self._features = np.zeros((WINDOW, len(features)), np.float32)
        self._gram, self._residuals = np.zeros((WINDOW, WINDOW)), np.zeros((WINDOW, 2))
        self._variances, self._weights, self._anywhere = np.zeros((3, WINDOW))
        """For each click: the offset's variance by then; the chance that it was looked at; and
        its density if it was not."""
        self._dual = np.zeros((WINDOW, 2))
        self._old_readout, self._old_offset = np.zeros((2, len(features)), np.float32), np.zeros(2)
        self._evidence = np.zeros(2)
        """The log odds that recent clicks were foreseen better than by the start, and by chance."""
        self._applied_evidence = 0.0
        """Above zero, the correction is proven, and outlasts a run of stray clicks."""
        self.correction: Correction | None = None
        """What to apply: the last solution that passed the test, while it still beats the start.
        Each click is foreseen before it is learned, so that is a test on new data."""

    def add(self, features: Array, residual: Array, start: Array, screen_area: float) -> bool:
        """Learn a click, and return whether it seems to have been looked at.

        `residual` is its (pitch, yaw) less the network's, and `start` the offset that is applied
        while there is no correction. `screen_area` is in square radians.
        """
        slot = self._insert(features - self._centre, residual, 1 / screen_area)
        used = slice(min(self._count, WINDOW))
        inverse = np.linalg.inv(self._covariance(used))
        # Each click's error, and its variance, as the others foresee it.
        errors = inverse @ self._residuals[used] / inverse.diagonal()[:, None]
        spreads = np.maximum(1 / inverse.diagonal() - _NOISE / self._weights[used], 0) + _NOISE

        anywhere = self._anywhere[used]
        applied = self.correction(features) if self.correction else start
        misses = np.array([errors[slot], residual - applied, residual - start])
        solved, corrected, plain = _density(misses, _NOISE, anywhere[slot])
        foreseen = _density(errors[slot], spreads[slot], anywhere[slot])
        odds = np.log([solved / plain, foreseen / anywhere[slot]])
        self._evidence = np.clip(self._evidence + odds, *_EVIDENCE_RANGE)
        if self._applied_evidence > 0:
            self._applied_evidence = min(self._applied_evidence + np.log(corrected / plain), _PROOF)

        self._follow_a_jump(errors, spreads)
        stray = self._stray_chances()
        weights = 1 - stray * anywhere / _density(errors, spreads, anywhere, stray)
        self._weights[used] = np.maximum(weights, _LEAST_WEIGHT)
        self._dual[used] = np.linalg.solve(self._covariance(used), self._residuals[used])
        if (self._evidence > _ENOUGH_EVIDENCE).all():
            self.correction = self._solution()
            self._applied_evidence = max(self._applied_evidence, self._evidence.min() - _PROOF)
        elif self._applied_evidence <= 0:
            self.correction = None
        return bool(weights[slot] > 0.5)

    def _stray_chances(self) -> Array:
        """Each click's chance of not having been looked at, from how many around it were not."""
        count = min(self._count, WINDOW)
        age = (self._count - 1 - np.arange(count)) % WINDOW
        near = (abs(age[:, None] - age) <= _NEIGHBOURS) & (age[:, None] != age) & (age > 0)
        strays = (near * (1 - self._weights[:count])).sum(1)
        return np.maximum((strays + _NOT_LOOKED_AT) / (near.sum(1) + 1), _NOT_LOOKED_AT)

    def _solution(self) -> Correction:
        dual = (self._scale * self._dual).astype(np.float32)
        readout = self._old_readout + np.einsum("na,nf->af", dual, self._features)
        offset = self._old_offset + self._variances @ self._dual
        return Correction(readout, offset - np.einsum("af,f->a", readout, self._centre))

    def _covariance(self, used: slice) -> Array:
        variances = self._variances[used]
        noise = np.diag(_NOISE / self._weights[used])
        return self._gram[used, used] + np.minimum.outer(variances, variances) + noise

    def _insert(self, features: Array, residual: Array, anywhere: float) -> int:
        """Put a click, with no weight yet, in the oldest one's place."""
        slot = self._count % WINDOW
        share, variance = self._dual[slot], self._variances[slot]
        self._old_readout += np.outer(self._scale * share, self._features[slot])
        self._old_offset += variance * share
        self._residuals -= np.outer(self._gram[slot] + variance, share)

        self._count, self._variance = self._count + 1, self._variance + _DRIFT
        self._features[slot] = features
        products = np.einsum("nf,f->n", self._features, features)
        self._gram[slot] = self._gram[:, slot] = self._scale * products
        old = np.einsum("af,f->a", self._old_readout, features) + self._old_offset
        self._residuals[slot], self._variances[slot] = residual - old, self._variance
        self._weights[slot], self._anywhere[slot] = _LEAST_WEIGHT, anywhere
        return slot

    def _follow_a_jump(self, errors: Array, spreads: Array) -> None:
        """If the last clicks are all off alike, as in another seat, free the offset from there on.

        Their `errors` then lose what they share.
        """
        best, jump = 0.0, None
        for count in _JUMP_CLICKS[: max(self._count - 2, 0)]:
            last = (self._count - 1 - np.arange(count)) % WINDOW
            shift, anywhere = np.median(errors[last], 0), self._anywhere[last]
            moved, still = (_density(errors[last] - s, spreads[last], anywhere) for s in (shift, 0))
            prior = _JUMP_CHANCE * _normal(shift, _JUMP) * 2 * np.pi * spreads[last].mean() / count
            if (odds := prior * moved.prod() / max(still.prod(), anywhere.prod())) > max(best, 1):
                best, jump = odds, (last, shift)
        if jump:
            last, shift = jump
            errors[last] -= shift
            self._variances[last] += _JUMP
            self._variance += _JUMP


def _density(
    errors: Array,
    variance: Array | float,
    anywhere: Array | float,
    stray: Array | float = _NOT_LOOKED_AT,
) -> Array:
    """Of clicks with those (..., 2) errors, whether they were looked at or not."""
    return (1 - stray) * _normal(errors, variance) + stray * anywhere


def _normal(errors: Array, variance: Array | float) -> Array:
    return np.exp(-np.square(errors).sum(-1) / variance / 2) / (2 * np.pi * variance)
