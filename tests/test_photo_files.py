"""Photos as cameras, phones and editors save them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from alfa_runtime import AlfaError, FaceGaze, frames_of
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.sources import read_photo
from alfa_runtime.sources.frame import as_bgr
from samples import ROOT

HEIC = ROOT / "tests" / "photos" / "on-its-side.heic"
"""`QUARTERS`, stored a quarter turn to the left, with the note that turns it back."""
QUARTERS = np.kron(
    np.uint8([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (220, 220, 220)]]),
    np.ones((32, 48, 1), np.uint8),
)
GREY = QUARTERS[..., 1]


def saved_turned(rgb, orientation, path):
    """As EXIF defines it: by the sides of the picture that the first row and column show."""
    rows, columns = {
        1: ("top", "left"), 2: ("top", "right"), 3: ("bottom", "right"), 4: ("bottom", "left"),
        5: ("left", "top"), 6: ("right", "top"), 7: ("right", "bottom"), 8: ("left", "bottom"),
    }[orientation]  # fmt: skip
    stored = rgb[:: -1 if "bottom" in (rows, columns) else 1]
    stored = stored[:, :: -1 if "right" in (rows, columns) else 1]
    exif = Image.Exif()
    exif[0x0112] = orientation
    quality = {} if path.suffix == ".tif" else {"quality": 95}
    picture = Image.fromarray(stored.swapaxes(0, 1) if orientation > 4 else stored)
    picture.save(path, exif=exif, **quality)
    return path


def assert_shows(image, rgb):
    assert (image.shape, image.dtype) == (rgb.shape, np.uint8)
    assert abs(image[..., ::-1].astype(int) - rgb).mean() < 4


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif"])
def test_all_eight_orientations(tmp_path, suffix):
    for orientation in range(1, 9):
        path = saved_turned(QUARTERS, orientation, tmp_path / f"{orientation}{suffix}")
        assert_shows(read_photo(path), QUARTERS)


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "IMG_1.jpg", "IMG_1", "IMG_1.dat"])
def test_heic_is_upright_under_any_name(tmp_path, name):
    (tmp_path / name).write_bytes(HEIC.read_bytes())
    (frame,) = frames_of(tmp_path / name)
    assert_shows(frame.image, QUARTERS)


def test_a_photo_on_its_side_gives_the_upright_ones_gaze(bundle, face, tmp_path):
    tracker, angles = FaceGaze(bundle), []
    for orientation in range(1, 9):
        tracker.reset()
        path = saved_turned(face[..., ::-1], orientation, tmp_path / "photo.JPG")
        (found,) = tracker(read_photo(path))
        angles.append((found.pitch, found.yaw))
    assert error_deg(np.array(angles), np.array(angles[:1])).max() < 0.5


@pytest.mark.parametrize(
    ("mode", "name"),
    [("P", "a.png"), ("P", "a.bmp"), ("RGBA", "a.png"), ("CMYK", "a.jfif"), ("CMYK", "a.tif")],
)
def test_colour_in_any_mode(tmp_path, mode, name):
    Image.fromarray(QUARTERS).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert_shows(read_photo(tmp_path / name), QUARTERS)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_grey_of_any_depth(tmp_path, suffix, bits):
    values = GREY if bits == 8 else GREY.astype(np.uint16) << (bits - 8)
    Image.fromarray(values).save(tmp_path / f"a{suffix}")
    assert_shows(read_photo(tmp_path / f"a{suffix}"), np.dstack([GREY] * 3))


def test_16_bit_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), QUARTERS[..., ::-1].astype(np.uint16) * 257)
    assert_shows(read_photo(tmp_path / "a.png"), QUARTERS)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_grey(tmp_path, mode):
    cut_out = np.dstack([QUARTERS, np.where(GREY == 220, 255, 0).astype(np.uint8)])
    Image.fromarray(cut_out).convert(mode).save(tmp_path / "a.png")
    assert_shows(read_photo(tmp_path / "a.png"), np.where(cut_out[..., 3:], QUARTERS, 128))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp", ".tif", ".avif", ".heic"])
def test_a_cut_off_photo_is_refused(tmp_path, face, suffix):
    path = tmp_path / f"photo{suffix}"
    if suffix != ".heic":
        Image.fromarray(face[::3, ::3]).save(path)
    content = (HEIC if suffix == ".heic" else path).read_bytes()
    for share in 0, 0.1, 0.6, 0.95:
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(AlfaError, match=f"photo{suffix} is cut off"):
            read_photo(path)


@pytest.mark.parametrize("size", [(9000, 9000), (40_000, 10), (30_000, 30_000)])
def test_a_large_photo_is_refused_by_its_header_alone(tmp_path, size):
    (tmp_path / "huge.ppm").write_bytes(b"P6 %d %d 255\n" % size)
    with pytest.raises(AlfaError, match=r"huge\.ppm.* too large: the most is 80 megapixels"):
        read_photo(tmp_path / "huge.ppm")
    with pytest.raises(AlfaError, match="too large"):
        as_bgr(np.broadcast_to(np.uint8(0), (*size, 3)))
