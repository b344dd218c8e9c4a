import json
from ctypes.util import find_library
from importlib.util import find_spec

import numpy as np
import pytest

from alfa_runtime import AlfaError, FaceGaze
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.head import Crop
from alfa_sdk.data.augment.examples import gaze_example
from alfa_sdk.data.portraits import Renders
from alfa_sdk.face.weights import predict

pytestmark = pytest.mark.skipif(
    not (find_spec("anny") and find_library("EGL")), reason="needs the render extra, and EGL"
)


@pytest.fixture(scope="module")
def renderer():
    from alfa_sdk.data.render.mesh import HeadMesh
    from alfa_sdk.data.render.renderer import Renderer
    from alfa_sdk.data.render.seated import FRAME

    return Renderer(HeadMesh(), FRAME)


@pytest.fixture(scope="module")
def filmed(renderer):
    from speed.clips import random_clip

    from alfa_sdk.data.render.seated import DEVICES

    laptop = DEVICES["laptop"]
    return laptop, list(random_clip(renderer, laptop, 2, np.random.default_rng(3)))


def test_the_pointer_is_still_quick_and_unmoved_by_a_blink(bundle, filmed):
    from speed.clips import pointer_figures

    def figures(smooth):
        tracker = FaceGaze(bundle, camera=device.camera, screen=device.screen, smooth=smooth)
        return pointer_figures([tracker(frame)[0] for frame in frames], device.screen)

    device, frames = filmed
    smoothed, raw = figures(True), figures(False)
    assert smoothed["jitter_deg"] < raw["jitter_deg"] / 2
    assert smoothed["jump_ms"] <= 100
    assert smoothed["blink_move_deg"] < 1.5 < raw["blink_move_deg"]
    assert (smoothed["blinks_missed"], smoothed["false_blinks"]) == (0, 0)


def test_a_fit_leaves_out_a_blink(personalizer, filmed, brief):
    frames = filmed[1]
    assert personalizer.fit([frames[10], frames[69]]).report.left_out == {
        "photo 2": "the eyes are shut"
    }
    with pytest.raises(AlfaError, match="shut in every photo"):
        personalizer.fit([frames[69]])


def test_the_benchmark_is_labelled_folders(alfa, tmp_path):
    assert alfa("render", "--benchmark", "--out", tmp_path, "--people", 1, "--seed", 1).status == 0
    person = tmp_path / "00"
    geometry = "--camera", person / "camera.json", "--screen", person / "screen.json"
    result = json.loads(alfa("eval", "embedded", person / "test", *geometry, "--json").out)
    assert (result["count"], result["missed"]) == (40, 0)
    assert result["error_deg"] < 15
    assert alfa("render", "--benchmark", "--out", tmp_path).refused("in use")


def test_new_renders_carry_labels_that_the_networks_agree_with(alfa, personalizer, tmp_path):
    command = "render", "--out", tmp_path, "--people", 4, "--seed", 5
    assert alfa(*command).status == 0
    (shard,) = tmp_path.iterdir()
    renders, model, finder = Renders([shard]), personalizer.model, FaceFinder()
    portraits = [renders[index] for index in range(len(renders))]
    assert len(portraits) == 20

    examples = (
        gaze_example(model.config.normalisation, p, None) for p in portraits if not p.blinking
    )
    patches, angles, _ = map(np.stack, zip(*examples, strict=True))
    assert np.degrees(angles.std(0)).min() > 10
    assert np.median(error_deg(predict(model.network, patches), angles)) < 5

    misses = [
        finder.refine(each.image, Crop.around(each.landmarks)).landmarks - each.landmarks
        for each in portraits
    ]
    assert np.median(np.linalg.norm(misses, axis=2)) < 5

    written = shard.stat().st_mtime_ns
    assert alfa(*command).status == 0
    assert shard.stat().st_mtime_ns == written
