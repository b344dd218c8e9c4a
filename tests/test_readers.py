"""targets.csv, camera.json and screen.json, as people really save them."""

import json

import pytest

from alfa_runtime import AlfaError, Camera, FaceGaze, Profile, Screen
from alfa_runtime.common.table import read_table
from alfa_runtime.sources.labelled import read_targets
from alfa_sdk.kinds import load_model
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
        "sep=;\r\nfile;x;y\r\na.jpg;0,1;0,9\r\né b.jpg;1;0\r\n",
        'file,x,y,note\ra.jpg,0.1,0.9,"two\rlines"\ré b.jpg,1,0,one\u2028cell\r',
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


def test_a_spreadsheets_unicode_text(saved):
    assert read_targets(saved("file\tx\ty\r\né.jpg\t0\t1\r\n", encoding="utf-16")) == {
        "é.jpg": (0, 1)
    }


def test_an_old_code_page_matters_only_in_a_cell_that_is_read(saved):
    text = "file,x,y,note\n{}.jpg,0,1,café\n"
    assert read_targets(saved(text.format("e"), encoding="cp1252")) == {"e.jpg": (0, 1)}
    with pytest.raises(AlfaError, match="line 2: file is not UTF-8"):
        read_targets(saved(text.format("é"), encoding="cp1252"))


@pytest.mark.parametrize("cell", ["1,500", "1.500"])
def test_frames_in_thousands_are_not_read_as_decimals(saved, cell):
    table = read_table(saved(f"last_frame;x\n{cell};{cell}"), ["last_frame", "x"])
    assert table.numbers("x") == [1.5]
    with pytest.raises(AlfaError, match=r"line 2.*thousands"):
        table.numbers("last_frame")


def test_json_as_people_type_it(saved):
    text = (
        "// The laptop\n{fx: 600, 'fy': 600, cx: 320, cy: 240, /* px */ width: 640, height: 480,}"
    )
    assert Camera.load(saved(text)) == Camera(fx=600, fy=600, cx=320, cy=240, width=640, height=480)
    with pytest.raises(AlfaError, match='Duplicate key "fx"'):
        Camera.load(saved(text.replace("cx", "fx")))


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


@pytest.mark.parametrize("kind", [Camera, Screen])
def test_a_wrong_value_in_code_is_a_users_mistake_too(kind):
    fields = dict(kind.load(CAMERA if kind is Camera else SCREEN))
    first = next(iter(fields))
    with pytest.raises(AlfaError, match=rf"this {kind.__name__} is not valid \({first}: "):
        kind(**fields | {first: 0})


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("camera.json", Camera.load),
        ("camera.yaml", Camera.load),
        ("screen.json", Screen.load),
        ("me.alfa", Profile.load),
        ("manifest.json", lambda path: FaceGaze(path.parent)),
        ("targets.csv", read_targets),
        ("model.safetensors", load_model),
    ],
)
def test_a_huge_file_is_refused_unread(tmp_path, name, load):
    with (tmp_path / name).open("wb") as file:
        file.truncate(6 * 10**9)
    with pytest.raises(AlfaError, match=rf"{name} is over [\d,]+ MB"):
        load(tmp_path / name)
