"""That training learns, on the simulation, and what the trained model is then good for."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from alfa_runtime import Profile
from alfa_sdk import Personalizer
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.ego import fit
from alfa_sdk.ego.config import configured
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.ego.train import train_ego
from alfa_sdk.ego.weights import new_network
from alfa_sdk.training.settings import TrainingSettings

HABIT = ("--habit", 0.06, 0.06)


@pytest.fixture
def score(alfa):
    return lambda *arguments: json.loads(alfa("eval", *arguments, "--json").out)


def test_it_beats_the_priors_and_itself_without_history(score, simulation, ego_model, train_toy):
    full = score(ego_model, simulation / "test")
    forgetful = score(train_toy("none", "history=0", "template_source=none"), simulation / "test")
    assert full["f1"] > 10 + max(full["dataset_prior_f1_sweep"], full["centre_prior_f1"])
    assert full["f1"] > forgetful["f1"]
    assert full["f1_sweep"] > forgetful["f1_sweep"]
    assert full["distance"] < full["centre_prior_distance"] / 2


def test_int8_costs_little(score, simulation, ego_model, ego_bundle):
    assert json.loads((ego_bundle / "manifest.json").read_text())["precision"] == "int8"
    exact, fast = (score(each, simulation / "test")["f1"] for each in (ego_model, ego_bundle))
    assert fast > exact - 0.5


def test_a_wearers_habit_is_learned_and_switched_in(alfa, score, ego_model, ego_bundle, tmp_path):
    own, later, profile = tmp_path / "own", tmp_path / "later", tmp_path / "me.alfa"
    alfa("simulate", "--out", own, "--recordings", 1, "--seconds", 60, "--seed", 2, *HABIT)
    alfa("simulate", "--out", later, "--recordings", 10, "--seed", 3, *HABIT)
    assert "was kept" in alfa("personalize", own, "--model", ego_model, "--out", profile).out
    assert profile.stat().st_size < 500_000
    assert Profile.load(profile).model_settings["final_norm"] is True

    plain, fitted = score(ego_model, later), score(ego_model, later, "--profile", profile)
    assert fitted["f1_sweep"] > plain["f1_sweep"] + 3
    switched = score(ego_bundle, later, "--profile", profile)
    assert switched["f1"] == pytest.approx(fitted["f1"], abs=1)
    alfa("export", ego_model, "--profile", profile, "--out", tmp_path / "bundle")
    assert score(tmp_path / "bundle", later) == switched


def test_a_fit_that_does_not_help_is_rolled_back(
    alfa, simulation, ego_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(fit, "STEPS", 3)
    monkeypatch.setattr(fit, "_LEARNING_RATE", 0.5)
    video, out = next((simulation / "test").glob("*.mp4")), tmp_path / "me.alfa"
    assert alfa("personalize", video, "--model", ego_model, "--out", out).refused("rolled back")
    profile = Personalizer(ego_model).fit(video)
    assert not any(tensor.any() for tensor in profile.tensors.values())


def test_two_processes_train_one_model_on_both_their_batches(simulation, tmp_path):
    data, out = simulation / "test", tmp_path / "two.safetensors"
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    launch += ["--local-addr=127.0.0.1", "-m", "alfa_sdk", "train", "ego", data, "--out", out]
    brief = ["--preset", "toy", "--steps", "2", "--batch", "2"]
    ran = subprocess.run([*launch, *brief], capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stderr
    assert ran.stderr.count("Wrote") == 1
    assert list(tmp_path.iterdir()) == [out]

    two = EgoModel.load(out)
    assert two.config.origin.startswith("2 steps of 4 clips from 11 recordings")
    recordings = [each for index, each in enumerate(recordings_in(data)) if index != 9]
    one = train_ego(
        recordings,
        configured("toy"),
        TrainingSettings(steps=2, batch=2, learning_rate=1e-4),
        tmp_path / "one",
    )
    start = new_network(configured("toy")).queries
    moves = torch.stack([(each.queries - start).flatten() for each in (one, two.network)])
    assert 0.2 < np.corrcoef(moves.detach())[0, 1] < 0.97
