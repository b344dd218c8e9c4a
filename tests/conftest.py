import shutil
import sys
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import pytest

from alfa_runtime.face.bundle import BUILT_IN
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.angles import unit
from alfa_runtime.geometry.head import head_pose
from alfa_runtime.sources import read_photo
from alfa_sdk import Personalizer
from alfa_sdk.cli import main
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.data.ego.simulation import write_simulation
from alfa_sdk.data.portraits import RealPortrait, Renders
from alfa_sdk.ego.config import configured
from alfa_sdk.ego.train import train_ego
from alfa_sdk.face import fit
from alfa_sdk.training.settings import TrainingSettings
from samples import CALIBRATION, CAMERA, SCREEN


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to one process, which then makes it once."""
    for item in items:
        ego = "ego_model" in item.fixturenames or item.name == "test_code_runs[ego.md]"
        group = "ego" if ego else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def personalizer():
    return Personalizer()


@pytest.fixture(scope="session")
def profile(personalizer):
    """The demo's person, fitted with labels."""
    targets = CALIBRATION / "targets.csv"
    return personalizer.fit(CALIBRATION, targets=targets, screen=SCREEN, camera=CAMERA)


@pytest.fixture(scope="session")
def profile_file(profile, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "me.alfa"
    profile.save(path)
    return path


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """The default export, with no profile. A test holds the built-in bundle to it."""
    return shutil.copytree(BUILT_IN, tmp_path_factory.mktemp("plain") / "bundle")


@pytest.fixture(scope="session")
def personal_bundle(personalizer, profile, tmp_path_factory):
    folder = tmp_path_factory.mktemp("personal") / "bundle"
    personalizer.export(folder, profile=profile, precision="fp32")
    return folder


@pytest.fixture(scope="session")
def simulation(tmp_path_factory):
    """Simulated ego recordings in `train` and `test`."""
    folder = tmp_path_factory.mktemp("simulation")
    write_simulation(folder / "train", 60, 10, seed=0)
    write_simulation(folder / "test", 12, 10, seed=1)
    return folder


@pytest.fixture(scope="session")
def train_toy(simulation):
    def train(name, *settings):
        recordings, out = recordings_in(simulation / "train"), simulation / f"{name}.safetensors"
        train_ego(
            recordings,
            configured("toy", settings=settings),
            TrainingSettings(steps=350, batch=4, learning_rate=3e-3),
            out,
        )
        return out

    return train


@pytest.fixture(scope="session")
def ego_model(train_toy):
    return train_toy("toy")


@pytest.fixture(scope="session")
def ego_bundle(ego_model, tmp_path_factory):
    """The default export of the trained toy."""
    folder = tmp_path_factory.mktemp("ego") / "bundle"
    Personalizer(ego_model).export(folder)
    return folder


@pytest.fixture(scope="session")
def gpu_bundle(personalizer, ego_model, tmp_path_factory):
    """Exports for TensorRT, once each: the face model, or the trained toy."""

    @cache
    def export(kind, precision):
        folder = tmp_path_factory.mktemp(kind) / precision
        base = personalizer if kind == "face" else Personalizer(ego_model)
        base.export(folder, precision=precision, target="tensorrt")
        return folder

    return export


@pytest.fixture
def brief(monkeypatch):
    """For tests of what goes into a fit, not of how good it is."""
    for name in ("LABELLED", "UNLABELLED"):
        settings = replace(getattr(fit, name), steps=2, batch=2, learning_rate=1e-7)
        monkeypatch.setattr(fit, name, settings)


@pytest.fixture
def face():
    return read_photo(CALIBRATION / "02.jpg")


@pytest.fixture
def hidden_eyes(face):
    """The same, in dark glasses."""
    (found,), picture = FaceFinder()(face), face.copy()
    left, right = found.landmarks[:4].reshape(2, 2, 2).mean(1).astype(int)
    for eye in left, right:
        cv2.circle(picture, eye.tolist(), int(0.42 * (right - left)[0]), (30, 25, 25), cv2.FILLED)
    return picture


@pytest.fixture
def labelled_face():
    """Stands in for a real face: a render with drawn eyes, which look into the lens."""
    portrait = next(p for p in map(Renders.packaged().__getitem__, range(32)) if _is_frontal(p))
    image, corners = portrait.image.copy(), portrait.landmarks[:4].reshape(2, 2, 2)
    along, irises = np.linspace(0, 1, 9)[:, None], corners.mean(1)
    lids = []
    for (first, last), iris in zip(corners, irises, strict=True):
        width = np.linalg.norm(last - first)
        line, arch = first + along * (last - first), np.sin(np.pi * along) * (0, 0.25 * width)
        lids.append([line - arch, line + arch])
        outline = np.concatenate([line - arch, (line + arch)[::-1]]).round().astype(np.int32)
        cv2.fillPoly(image, [outline], (255, 255, 255))
        cv2.circle(image, iris.round().astype(int).tolist(), round(0.15 * width), (255, 0, 0), -1)
    direction = -unit(head_pose(portrait.landmarks, portrait.lens).origin)
    labels = portrait.camera, portrait.landmarks, direction, 0, np.array(lids), irises, False, 0
    return RealPortrait(image, *labels)


def _is_frontal(portrait):
    return head_pose(portrait.landmarks, portrait.lens).rotation.trace() > 2.85


@pytest.fixture
def wall(face):
    return np.full_like(face, 128)


@pytest.fixture
def two_faces(face):
    return np.hstack([face[:, 140:500]] * 2)


@pytest.fixture
def video(tmp_path):
    """Writes frames to a video at 25 FPS."""

    def write(frames, name="clip.mp4", codec="mp4v"):
        path = tmp_path / name
        writer = cv2.VideoWriter(
            str(path), cv2.VideoWriter.fourcc(*codec), 25, frames[0].shape[1::-1]
        )
        for frame in frames:
            writer.write(frame)
        writer.release()
        return path

    return write


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def refused(self, cause):
        """Whether it ended as a user's mistake must: one line, and exit status 2."""
        one_line = self.err.startswith("error: ") and self.err.count("\n") == 1
        return self.status == 2 and one_line and cause in self.err


@pytest.fixture
def alfa(monkeypatch, capfd):
    """Runs the command line in this process, which spares each call the import of torch."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["alfa", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *capfd.readouterr())

    return run
