import cv2
import numpy as np
import pytest

from alfa_runtime import AlfaError
from alfa_runtime.sources import open_source, read_photo


def test_a_folder_is_read_in_natural_order_without_strays(tmp_path, wall):
    for name in ("10.jpg", "2.JPG", "é.png", "._2.jpg"):
        (tmp_path / name).write_bytes(cv2.imencode(".png", wall)[1].tobytes())
    (tmp_path / "notes.txt").write_text("not a photo")
    assert [frame.file for frame in open_source(tmp_path).frames] == ["2.JPG", "10.jpg", "é.png"]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp", ".tif"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.95])
def test_a_cut_off_photo_is_refused(tmp_path, face, suffix, share):
    content, path = cv2.imencode(suffix, face)[1].tobytes(), tmp_path / f"photo{suffix}"
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(AlfaError, match="cut off"):
        read_photo(path)


def test_a_video_has_its_own_times(video, face):
    source = open_source(video([face] * 6))
    assert (source.length, source.fps) == (6, 25)
    assert [frame.time_s for frame in source.frames] == pytest.approx(np.arange(6) / 25)


@pytest.mark.parametrize(("name", "codec"), [("clip.mp4", "mp4v"), ("clip.avi", "MJPG")])
def test_a_cut_off_video_is_refused(video, face, name, codec):
    path = video([np.roll(face, 9 * shift, 1) for shift in range(20)], name, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AlfaError, match="cut off"):
        list(open_source(path).frames)


def test_nothing_to_read(tmp_path):
    with pytest.raises(AlfaError, match="no photos"):
        open_source(tmp_path)
    with pytest.raises(AlfaError, match="does not exist"):
        open_source(tmp_path / "clip.mp4")
