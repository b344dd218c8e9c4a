"""One HDF5 file a person: ETH-XGaze, and the normalised release of MPIIFaceGaze."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alfa_runtime.common.base import AlfaError, Array, Image, needs
from alfa_sdk.data.faces.readers.mpii import MPII
from alfa_sdk.data.faces.subject import DatasetSubject, toward_nose

XGAZE = toward_nose(1 / 2)
_XGAZE_FACES, _MPII_FACES = "face_patch", "Data/data"


def hdf5_person(path: Path) -> DatasetSubject:
    """Read one person's file. Both data sets store (pitch, yaw) in our convention."""
    with _opened(path) as file:
        if _XGAZE_FACES in file:
            if "face_gaze" not in file:
                raise AlfaError(
                    f"{path} has no gaze: ETH-XGaze keeps its test labels to itself. Give the "
                    "files in its train folder."
                )
            view, key, (count, *shape) = XGAZE, _XGAZE_FACES, file[_XGAZE_FACES].shape
            angles = file["face_gaze"][()]
            heads = np.asarray(file.get("face_head_pose", np.full((count, 2), np.nan)))
            dots = np.ravel(file.get("frame_index", np.arange(count)))
        elif _MPII_FACES in file and "Data/label" in file:
            view, key, (count, *shape) = MPII, _MPII_FACES, file[_MPII_FACES].shape
            shape, labels = shape[1:] + shape[:1], np.atleast_2d(file["Data/label"])
            angles, heads, dots = labels[:, :2], labels[:, 2:4], np.arange(count)
        else:
            raise AlfaError(
                f"{path} has neither ETH-XGaze's {_XGAZE_FACES} nor MPIIFaceGaze's {_MPII_FACES}. "
                "Give those data sets' own files."
            )
    square = len(shape) == 3 and shape[0] == shape[1] and shape[2] == 3
    if not (square and count == len(dots) > 0 and angles.shape == heads.shape == (count, 2)):
        raise AlfaError(
            f"{path} does not hold square colour pictures with two angles each. Give the data "
            "set's own file."
        )
    _require_radians(angles, path)
    return DatasetSubject(
        path.stem, view, angles, heads, dots.astype(int), partial(_picture, path, key)
    )


def _require_radians(angles: Array, path: Path) -> None:
    if not (sound := (np.abs(angles) <= np.pi + 1e-6).all(1)).all():
        raise AlfaError(
            f"the gaze of sample {sound.argmin()} in {path} is not two angles in radians. Give "
            "the data set's own file."
        )


def _picture(path: Path, key: str, number: int) -> Image:
    """Read one picture. The file is opened each time, since a handle does not survive a fork."""
    with _opened(path) as file:
        pixels = file[key][number]
    # MPIIFaceGaze's were laid out for Caffe: upright planes of blue, green and red.
    return np.ascontiguousarray(pixels.transpose(1, 2, 0) if key == _MPII_FACES else pixels, "u1")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with needs("h5py", f"reading {path}"):
        import h5py
    try:
        # Data sets often lie on network drives that have no locks.
        with h5py.File(path, locking=False) as file:
            yield file
    except OSError as error:
        raise AlfaError(f"{path} is cut off, or is not HDF5. Download it again.") from error
