from ctypes.util import find_library
from importlib.util import find_spec

import numpy as np
import pytest

from alfa_runtime.angles import error_deg
from alfa_runtime.face.finder import FaceFinder
from alfa_runtime.face.landmarks import Crop
from alfa_sdk.data.renders import Renders
from alfa_sdk.face.examples import gaze_example
from alfa_sdk.face.model import answers

pytestmark = pytest.mark.skipif(
    not (find_spec("anny") and find_library("EGL")), reason="needs the render extra, and EGL"
)


def test_new_renders_carry_labels_that_the_networks_agree_with(alfa, personalizer, tmp_path):
    command = "render", "--out", tmp_path, "--people", 4, "--seed", 5
    assert alfa(*command).status == 0
    (shard,) = tmp_path.iterdir()
    renders, model, finder = Renders([shard]), personalizer.model, FaceFinder()
    portraits = [renders[index] for index in range(len(renders))]
    assert len(portraits) == 20

    examples = filter(None, (gaze_example(model.config.normalisation, p, None) for p in portraits))
    patches, angles = map(np.stack, zip(*examples, strict=True))
    assert np.degrees(angles.std(0)).min() > 10
    assert np.median(error_deg(answers(model.network, patches), angles)) < 5

    misses = [
        finder.look(each.image, Crop.around(each.landmarks)).landmarks - each.landmarks
        for each in portraits
    ]
    assert np.median(np.linalg.norm(misses, axis=2)) < 5

    written = shard.stat().st_mtime_ns
    assert alfa(*command).status == 0
    assert shard.stat().st_mtime_ns == written
