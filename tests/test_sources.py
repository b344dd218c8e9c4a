import threading
from itertools import count, repeat

import cv2
import numpy as np
import pytest

from alfa_runtime import AlfaError, Frame, frames_of
from alfa_runtime.sources import open_source
from alfa_runtime.sources.labelled import MOST_PHOTOS, collect_photos
from alfa_runtime.sources.reader_thread import prefetch


def test_a_folder_is_read_in_natural_order_without_strays(tmp_path, wall):
    for name in ("10.jpg", "2.JPG", "é.png", "._2.jpg"):
        (tmp_path / name).write_bytes(cv2.imencode(".png", wall)[1].tobytes())
    for name in ("notes.txt", "Thumbs.db", "desktop.ini", "2.JPG.xmp"):
        (tmp_path / name).write_text("not a photo")
    (tmp_path / "old.jpg").mkdir()
    assert [frame.file for frame in open_source(tmp_path).frames] == ["2.JPG", "10.jpg", "é.png"]


def test_nothing_to_read(tmp_path):
    with pytest.raises(AlfaError, match="no photos"):
        open_source(tmp_path)
    with pytest.raises(AlfaError, match="does not exist"):
        open_source(tmp_path / "clip.mp4")


def test_only_sub_folders_are_named_as_the_cause(tmp_path):
    (tmp_path / "monday.jpg").mkdir()
    with pytest.raises(AlfaError, match="sub-folders"):
        open_source(tmp_path)


def test_decoding_ahead_is_bounded_and_ends_with_its_generator(wall):
    read, full, before = [], threading.Event(), threading.active_count()

    def endless():
        try:
            for number in count():
                read.append(number)
                if number == 3:
                    full.set()
                yield Frame(wall, number)
        finally:
            read.append("closed")

    frames = prefetch(endless())
    assert next(frames).time_s == 0
    assert full.wait(30)
    del frames
    assert read == [0, 1, 2, 3, "closed"]
    assert threading.active_count() == before


def test_an_error_crosses_the_thread_after_the_frames_before_it(tmp_path, face):
    for number in range(6):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), face)
    (tmp_path / "6.jpg").write_text("not a photo")
    frames = frames_of(tmp_path)
    assert [next(frames).file for _ in range(6)] == [f"{number}.jpg" for number in range(6)]
    with pytest.raises(AlfaError, match=r"6\.jpg"):
        next(frames)


def test_a_fit_holds_few_and_small_frames_of_a_large_video(video, wall):
    photos = collect_photos(video([cv2.resize(wall, (3840, 96))] * 50))
    assert 10 < len(photos) <= 20
    assert {photo.read().shape for photo in photos} == {(48, 1920, 3)}


@pytest.mark.parametrize(
    ("photo", "cause"),
    [("a.jpg", "more than 1000 photos"), (np.broadcast_to(np.uint8(0), (2160, 3840, 3)), "2 GB")],
    ids=["paths", "arrays"],
)
def test_endless_photos_are_refused(photo, cause):
    with pytest.raises(AlfaError, match=cause):
        collect_photos(repeat(photo), most=MOST_PHOTOS)


def test_a_target_finds_a_name_as_a_mac_stores_it(tmp_path):
    (tmp_path / "cafe\u0301.JPG").touch()
    assert [photo.target for photo in collect_photos(tmp_path, {"caf\xe9.jpg": (0, 1)})] == [(0, 1)]
