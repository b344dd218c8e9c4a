"""One camera, as each calibration tool writes it."""

import json

import cv2
import numpy as np
import pytest

from alfa_runtime import AlfaError, Camera

PLAIN = dict(fx=600, fy=610, cx=319.5, cy=239.5, width=640, height=480)
PINHOLE = Camera(**PLAIN, distortion=(0.1, -0.05, 0.002, 0.001, 0.03))
FISHEYE = Camera(**PLAIN, distortion=(0.1, -0.05, 0.002, 0.001), fisheye=True)
K, D4, D5 = (
    "[600, 0, 319.5, 0, 610, 239.5, 0, 0, 1]",
    "[0.1, -0.05, 2e-3, 0.001]",
    list(PINHOLE.distortion),
)

ROS = f"""image_width: 640
image_height: 480
camera_name: front
camera_matrix: {{rows: 3, cols: 3, data: {K}}}
distortion_model: MODEL
distortion_coefficients: {{rows: 1, cols: 5, data: TERMS}}
projection_matrix: {{rows: 3, cols: 4, data: [590, 0, 300, 0, 0, 590, 200, 0, 0, 0, 1, 0]}}
"""
KALIBR = f"""cam0:
  camera_model: pinhole
  distortion_coeffs: {D4}
  distortion_model: equidistant
  intrinsics: [600, 610, 319.5, 239.5]
  resolution: [640, 480]
"""
FILES = {
    "ros.yaml": (ROS.replace("MODEL", "plumb_bob").replace("TERMS", str(D5)), PINHOLE),
    "ros-fisheye.yaml": (ROS.replace("MODEL", "equidistant").replace("TERMS", D4), FISHEYE),
    "camera-info.yaml": (
        f"height: 480\nwidth: 640\nd: {D5}\nk: {K}\nroi: {{height: 0, width: 0}}\n---\n",
        PINHOLE,
    ),
    "kalibr.YML": (KALIBR, FISHEYE),
    "orb-slam.yaml": (
        '%YAML:1.0\nCamera.type: "KannalaBrandt8"\n'
        + "".join(f"Camera.{name}: {value}\n" for name, value in PLAIN.items())
        + "".join(f"Camera.k{n}: {value}\n" for n, value in enumerate(FISHEYE.distortion, 1)),
        FISHEYE,
    ),
    "open3d.json": (
        '{"width": 640, "height": 480, "intrinsic_matrix": [600,0,0, 0,610,0, 319.5,239.5,1]}',
        Camera(**PLAIN),
    ),
    "tutorial.json": (
        json.dumps({"mtx": PINHOLE.matrix.tolist(), "dist": [D5], "w": 640, "h": 480, "ret": 0.3}),
        PINHOLE,
    ),
    "other-key.json": (json.dumps(PLAIN | {"distortion_coefficients": D5}), PINHOLE),
    "notes.json": (
        json.dumps(PLAIN | {"model": "Desk fisheye 2", "distance_mm": 500, "distortion": None}),
        Camera(**PLAIN),
    ),
    "ours.json": (FISHEYE.model_dump_json(), FISHEYE),
}


def loaded(folder, name, text):
    (folder / name).write_text(text)
    return Camera.load(folder / name)


@pytest.mark.parametrize("name", FILES)
def test_each_tools_file(tmp_path, name):
    text, camera = FILES[name]
    assert loaded(tmp_path, name, text) == camera


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize("camera", [PINHOLE, FISHEYE])
def test_opencvs_own_files(tmp_path, suffix, camera):
    path = tmp_path / f"camera{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", camera.width)
    storage.write("image_height", camera.height)
    storage.writeComment("flags: +fix_skew")
    storage.write("fisheye_model", int(camera.fisheye))
    storage.write("camera_matrix", camera.matrix)
    storage.write("distortion_coefficients", camera.coefficients[:, None])
    storage.write("extrinsic_parameters", np.ones((20, 6)))
    storage.release()
    assert Camera.load(path) == camera


def test_coefficients_one_by_one(tmp_path):
    terms = dict(zip(("k1", "k2", "p1", "p2", "k3"), D5, strict=True))
    camera = loaded(tmp_path, "camera.json", json.dumps(PLAIN | terms))
    assert camera.distortion == (*D5, 0, 0, 0)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "", "fx: Field required"),
        ("a.yaml", "%YAML:1.0\n---\nimage_width: 640\n", "fx: Field required"),
        ("a.yaml", "fx: [600", "cannot be read"),
        ("a.xml", "<opencv_storage>", "cannot be read"),
        ("a.yaml", KALIBR + KALIBR.replace("cam0", "cam1").replace("600", "500"), "several"),
        ("a.yaml", KALIBR.replace("pinhole", "omni"), 'lens model "omni"'),
        ("a.yaml", KALIBR.replace("equidistant", "unheard-of"), "lens model"),
        ("a.json", json.dumps(PLAIN | {"lens": D5}), '"lens", which looks like'),
        ("a.json", json.dumps(PLAIN | {"RadialDistortion": [0.1, 0.2]}), "radialdistortion"),
        ("a.json", json.dumps(PLAIN | {"distortion": D5, "fisheye": True}), "has 4 coeff"),
    ],
)
def test_what_cannot_be_read_rightly_is_named(tmp_path, name, text, cause):
    with pytest.raises(AlfaError, match=cause):
        loaded(tmp_path, name, text)
