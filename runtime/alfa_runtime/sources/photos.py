"""Finding photos, and decoding them to the upright 8-bit picture that a viewer shows."""

import re
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import Base
from PIL.Image import Transpose

from alfa_runtime.common.base import AlfaError, Image, PathLike
from alfa_runtime.common.files import opened
from alfa_runtime.sources.frame import check_size, too_large

PHOTO_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".heic", ".heif", ".hif", ".avif", ".webp", ".bmp",
    ".tif", ".tiff", ".pgm", ".ppm",
)  # fmt: skip
_RUNS_OF_PHOTOS = (".gif", ".apng", ".mjpg", ".mjpeg")
"""Videos that begin as a photo does."""

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "WEBP", "TIFF", "AVIF")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1")
_TURNS = {
    2: Transpose.FLIP_LEFT_RIGHT, 3: Transpose.ROTATE_180, 4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE, 6: Transpose.ROTATE_270, 7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}  # fmt: skip
_BACKGROUND = (128, 128, 128, 255)
"""What shows through a transparent pixel. Its own colour is one that nobody saw."""
_SENSOR_BITS = (10, 12, 16)
"""Industrial and infrared cameras store their 10 or 12 bits in a 16-bit file."""
_UNDECODABLE = (OSError, EOFError, RuntimeError, SyntaxError, ValueError)


def is_photo(path: Path) -> bool:
    """Whether a file is a photo, by its extension or else by its content."""
    suffix = path.suffix.lower()
    return suffix in PHOTO_SUFFIXES or (
        suffix not in _RUNS_OF_PHOTOS and path.is_file() and starts_as_photo(path)
    )


def photos_in(folder: Path) -> list[Path]:
    """A folder's photos, in natural order: 2.jpg comes before 10.jpg.

    Sub-folders, hidden files and files that are not named as photos are passed over.
    """

    def order(path: Path) -> list[str]:
        parts = re.split(r"(\d+)", path.name.lower())
        return [part.zfill(20) if part.isdecimal() else part for part in parts]

    named = (path for path in folder.iterdir() if path.suffix.lower() in PHOTO_SUFFIXES)
    photos = [path for path in named if not path.name.startswith(".") and not path.is_dir()]
    if not photos:
        raise AlfaError(
            f"there are no photos in {folder}, and its sub-folders are not searched. "
            "Give a folder of files such as .jpg, .png or .heic."
        )
    return sorted(sorted(photos), key=order)


def read_photo(path: PathLike) -> Image:
    """Decode a photo to upright BGR. Its content decides the format, whatever its extension."""
    with opened(path) as file:
        try:
            picture = _header(file)
            check_size(*picture.size, path)
            return _bgr(_upright(picture), path)
        except PIL.Image.DecompressionBombError as error:
            raise too_large(path) from error
        except AlfaError:
            raise
        except _UNDECODABLE as error:
            raise AlfaError(
                f"{path} is cut off, or is not a picture. Save it again as JPEG or PNG."
            ) from error


def starts_as_photo(path: Path) -> bool:
    with opened(path) as file:
        try:
            _header(file)
        except PIL.Image.DecompressionBombError as error:
            raise too_large(path) from error
        except _UNDECODABLE:
            return False
    return True


def _header(file: BinaryIO) -> PIL.Image.Image:
    """Open a picture and read its header, without decoding the pixels."""
    try:
        return PIL.Image.open(file, formats=_FORMATS)
    except PIL.UnidentifiedImageError:
        file.seek(0)
        if not file.read(12).endswith(_HEIC_BRANDS):
            raise
    # Not registered with Pillow, which the app may use in its own way.
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise AlfaError(f"{file.name} is HEIC. To read it, run: pip install pillow-heif") from error

    file.seek(0)
    return HeifImageFile(file)


def _upright(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Apply the EXIF orientation. Pillow's `exif_transpose` fails on some cameras' tags."""
    picture.load()  # The TIFF and HEIC decoders turn the picture themselves, and drop the tag.
    turn = _TURNS.get(picture.getexif().get(Base.Orientation, 1))
    return picture if turn is None else picture.transpose(turn)


def _bgr(picture: PIL.Image.Image, path: PathLike) -> Image:
    if picture.mode == "F":
        raise AlfaError(f"{path} has floating-point pixels. Save it again as JPEG or PNG.")
    if picture.mode.startswith("I"):
        grey = np.asarray(picture).clip(0, 65535)
        bits = next(bits for bits in _SENSOR_BITS if grey.max() < 2**bits)
        return cv2.cvtColor((grey >> (bits - 8)).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    if picture.has_transparency_data:
        background = PIL.Image.new("RGBA", picture.size, _BACKGROUND)
        picture = PIL.Image.alpha_composite(background, picture.convert("RGBA"))
    rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
