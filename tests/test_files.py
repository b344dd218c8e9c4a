import pytest

from alfa_runtime import AlfaError
from alfa_runtime.common.atomic import atomic_path, write_file
from alfa_runtime.tools.sinks import table


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "me.alfa"
    write_file(path, b"old")

    def fail():
        with atomic_path(path) as draft:
            draft.write_bytes(b"ne")
            raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        fail()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_file_never_replaces_a_folder(tmp_path):
    write_file(tmp_path / "photos" / "1.jpg", b"photo")
    with pytest.raises(AlfaError, match="is a folder"):
        write_file(tmp_path / "photos", b"profile")
    assert (tmp_path / "photos" / "1.jpg").read_bytes() == b"photo"


def test_a_file_name_stays_text_in_a_spreadsheet(tmp_path):
    with table(str(tmp_path / "out.csv"), ["file", "yaw"]) as write:
        write({"file": "=1+1.jpg", "yaw": -1.5})
    assert (tmp_path / "out.csv").read_text() == "file,yaw\n'=1+1.jpg,-1.5\n"
