"""targets.csv, camera.json and screen.json, as people really save them."""

import json

import cv2
import numpy as np
import pytest

from alfa_runtime import AlfaError, Camera, Screen
from alfa_sdk.data.targets import read_targets
from samples import CAMERA, SCREEN


@pytest.fixture
def saved(tmp_path):
    def save(text, name="input", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "file,x,y\na.jpg,0.1,0.9\né b.jpg,1,0\n",
        "\ufeffFile, X, Y\r\na.jpg, 0.1, 0.9\r\né b.jpg, 1, 0",
        "file;x;y\na.jpg;0,1;0,9\n;;\n\né b.jpg;1;0\n",
        "y\tnote\tx\tfile\n0.9\tfirst\t0.1\ta.jpg\n0\t\t1\té b.jpg\n",
        'Dots, Monday\n\n"file","x","y"\n"a.jpg","0,1","0,9"\n"é b.jpg","1","0"\n',
        "file,x,y,,\nC:\\photos\\a.jpg,.1,9e-1,,\nphotos/é b.jpg,1,0,,\n",
    ],
)
def test_targets_in_any_usual_form(saved, text):
    assert read_targets(saved(text)) == {"a.jpg": (0.1, 0.9), "é b.jpg": (1, 0)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("a.jpg,0.1,0.9", "no header"),
        ("file,x,y\n", "no rows"),
        ("file,x,y\na.jpg,0.1", "line 2"),
        ("file,x,y\na.jpg,left,top", "line 2"),
        ("file,x,y\na.jpg,0,1,0,9", "line 2"),
        ("file,x,y\na.jpg,0,0\na.jpg,1,1", "second, other target"),
    ],
)
def test_unclear_targets_are_refused(saved, text, cause):
    with pytest.raises(AlfaError, match=cause):
        read_targets(saved(text))


@pytest.mark.parametrize(("kind", "path"), [(Camera, CAMERA), (Screen, SCREEN)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_from_windows(saved, kind, path, encoding):
    fields = {key.upper(): str(value) for key, value in json.loads(path.read_text()).items()}
    assert kind.load(saved(json.dumps(fields), encoding=encoding)) == kind.load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"fx": 0}, "fx"), ({"cy": float("nan")}, "cy"), ({"distortion": [0.1]}, "distortion")],
)
def test_a_bad_camera_names_its_field(saved, change, cause):
    with pytest.raises(AlfaError, match=rf"\({cause}: "):
        Camera.load(saved(json.dumps(json.loads(CAMERA.read_text()) | change)))


@pytest.mark.parametrize(
    ("text", "cause"), [('{"width_mm": 3', "not valid JSON"), ("[]", "object"), ("{}", "width_mm")]
)
def test_a_bad_screen_names_its_cause(saved, text, cause):
    with pytest.raises(AlfaError, match=cause):
        Screen.load(saved(text))


@pytest.mark.parametrize("name", ["camera.yml", "camera.xml"])
def test_opencv_calibration(tmp_path, name):
    camera = Camera.load(CAMERA).model_copy(update={"distortion": (0.1, -0.2, 0, 0, 0.05)})
    storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", camera.width)
    storage.write("image_height", camera.height)
    storage.write("camera_matrix", camera.matrix)
    storage.write("distortion_coefficients", np.array([camera.distortion]))
    storage.release()
    assert Camera.load(tmp_path / name) == camera


@pytest.mark.parametrize("text", ["", "fx: 600", "%YAML:1.0\n---\nimage_width: 640\n"])
def test_other_yaml_is_refused(saved, text):
    with pytest.raises(AlfaError, match="not an OpenCV calibration"):
        Camera.load(saved(text, "camera.yaml"))
