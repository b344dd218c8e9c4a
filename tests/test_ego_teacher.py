import json
import shutil

import numpy as np
import pytest
import torch

from alfa_sdk.data.ego.clips import Clips
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.data.embedded import ASSETS
from alfa_sdk.ego.config import configured
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.ego.network.loss import distillation_targets, label_maps
from alfa_sdk.ego.network.step import centre
from alfa_sdk.ego.train import _teacher_heatmaps
from alfa_sdk.ego.weights import new_network


def test_a_student_learns_what_only_its_teacher_knows(alfa, simulation, ego_model, tmp_path):
    data, out = shutil.copytree(simulation / "train", tmp_path / "data"), tmp_path / "m.safetensors"
    for table in data.glob("*.csv"):
        table.write_text("".join(table.read_text().splitlines(True)[:3]))  # Two frames of 300.
    recipe = "--preset", "toy", "--steps", 250, "--batch", 4, "--learning-rate", 0.003
    assert alfa("train", "ego", data, "--teacher", ego_model, *recipe, "--out", out).status == 0
    score = json.loads(alfa("eval", out, simulation / "test", "--json").out)
    assert score["f1_sweep"] > score["centre_prior_f1"] + 25
    assert "taught by" in EgoModel.load(out).config.origin
    assert sorted(tmp_path.iterdir()) == [data, out]


@pytest.mark.parametrize("centre_crop", [False, True])
def test_a_lesson_stays_on_its_point_in_any_view(simulation, tmp_path, centre_crop):
    recording, student = recordings_in(simulation / "test")[0], configured("toy")
    view = student.view.model_copy(update={"centre_crop": centre_crop})
    corner, extent = view.area(recording.size)

    class Perfect:
        def reset(self):
            pass

        def __call__(self, image, time_s):
            (point,), _ = recording.track.at(np.array([time_s]))
            return label_maps(torch.tensor((point - corner) / extent)).numpy(), None

    np.save(tmp_path / "lesson.npy", _teacher_heatmaps(Perfect(), view, student, recording))
    clips = Clips([recording], student.view, student.interval_s, 8)
    clips.teacher_heatmaps = {recording.video: tmp_path / "lesson.npy"}
    _, points, maps = clips.batch(12, np.random.default_rng(0), augment=True)
    inner = (abs(points - 0.5) < 0.2).all(2)
    assert inner.sum() > 10
    np.testing.assert_allclose(centre(torch.tensor(maps), 64)[inner], points[inner], atol=0.005)


def test_a_label_and_a_lesson_stand_in_for_each_other():
    points = torch.tensor([[0.2, 0.2], [0.2, 0.2], [torch.nan, torch.nan]])
    lesson = label_maps(torch.tensor([0.8, 0.6]))
    mixed = distillation_targets(points, torch.stack([9 * lesson, 0 * lesson, lesson]))
    expected = torch.tensor([[0.5, 0.4], [0.2, 0.2], [0.8, 0.6]])
    torch.testing.assert_close(centre(mixed, 64), expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(mixed.sum((1, 2)), torch.ones(3))


def test_edge_is_under_half_of_fast():
    edge, fast = (new_network(configured(name)).parameters() for name in ("edge", "fast"))
    assert 2 * sum(each.numel() for each in edge) < sum(each.numel() for each in fast)


def test_a_teacher_must_be_a_trained_ego_model(alfa, simulation, tmp_path):
    untrained, command = tmp_path / "new.safetensors", ("train", "ego", simulation / "test")
    alfa("new", "ego", "--preset", "toy", "--out", untrained)
    for teacher, cause in (
        (untrained, "not a trained"),
        (ASSETS / "face.safetensors", "a face model"),
    ):
        ran = alfa(*command, "--teacher", teacher, "--out", tmp_path / "out.safetensors")
        assert (ran.status, cause in ran.err) == (2, True)
    assert alfa(*command, "--teacher", untrained, "--out", untrained).refused("would be lost")
