import numpy as np
import pytest

from alfa_sdk.ego.metric import AdaptiveF1, label

POINT = np.array([0.3, 0.6])


def scored(*heatmaps):
    score = AdaptiveF1()
    for heatmap in heatmaps:
        score.add(heatmap, POINT)
    return score


def test_the_label_is_a_gaussian_at_the_rounded_cell():
    assert np.unravel_index(label(POINT).argmax(), (56, 56)) == (34, 17)
    assert np.count_nonzero(label(POINT)) == 19 * 19
    assert label(np.ones(2)).sum() == pytest.approx(1)


def test_a_perfect_and_a_missed_frame_average_before_f1():
    mask = (label(POINT) > 0.001).astype(float)
    assert scored(mask).paper.f1 == pytest.approx(100)
    assert scored(mask, np.roll(mask, 25, 1)).paper.f1 == pytest.approx(50)


def test_only_the_papers_thresholds_punish_a_broad_map():
    apart = np.hypot(*(np.mgrid[:56, :56] - np.array([34, 17])[:, None, None]))
    score = scored(np.exp(-(apart**2) / 200))
    assert score.paper.f1 < 20
    assert score.sweep.f1 > 95


def test_a_flat_map_scores_nothing():
    assert scored(np.ones((64, 64))).sweep.f1 == 0
