"""Adaptive F1, as the release computes it and with its thresholds swept in full."""

from dataclasses import dataclass

import cv2
import numpy as np

from alfa_runtime.common.base import Array

CELLS = 56
SIGMA_CELLS = 3

_KERNEL_CELLS = 19
_POSITIVE = 0.001
_PAPER, _SWEEP = np.linspace(0, 0.02, 11), np.linspace(0, 1, 101)
_THRESHOLDS = np.r_[_PAPER, _SWEEP]


def label(point: Array) -> Array:
    """The (56, 56) Gaussian at an (x, y) point, summing to 1."""
    apart = np.arange(CELLS) - np.round(point * CELLS)[:, None]
    across, down = np.exp(-(apart**2) / (2 * SIGMA_CELLS**2)) * (abs(apart) <= _KERNEL_CELLS // 2)
    return np.outer(down, across) / (down.sum() * across.sum())


@dataclass(frozen=True)
class Best:
    """The scores at the threshold with the best F1, in per cent."""

    f1: float
    precision: float
    recall: float


class AdaptiveF1:
    """Sums each threshold's precision and recall over frames, in constant memory."""

    def __init__(self) -> None:
        self._sums, self.count = np.zeros((2, len(_THRESHOLDS))), 0

    def add(self, heatmap: Array, point: Array) -> None:
        scaled = (heatmap - heatmap.min()) / max(np.ptp(heatmap), 1e-12)
        values, positive = cv2.resize(scaled, (CELLS, CELLS)), label(point) > _POSITIVE
        found, right = (
            each.size - np.sort(each, axis=None).searchsorted(_THRESHOLDS, "right")
            for each in (values, values[positive])
        )
        self._sums += right / np.maximum(found, 1), right / positive.sum()
        self.count += 1

    @property
    def paper(self) -> Best:
        """The best score over thresholds up to 0.02, a range that penalises broad heatmaps."""
        return self._best(np.s_[: len(_PAPER)])

    @property
    def sweep(self) -> Best:
        return self._best(np.s_[:])

    def _best(self, thresholds: slice) -> Best:
        precision, recall = 100 * self._sums[:, thresholds] / self.count
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        best = f1.argmax()
        return Best(float(f1[best]), float(precision[best]), float(recall[best]))
