"""MPIIFaceGaze as it was recorded: photos, and for each a head and a target in 3D."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from alfa_runtime import Camera
from alfa_runtime.common.base import AlfaError, Array, Image, needs
from alfa_runtime.geometry.angles import to_angles, unit
from alfa_runtime.geometry.head import HeadPose
from alfa_runtime.sources import read_photo
from alfa_sdk.data.faces.readers.rows import read_rows
from alfa_sdk.data.faces.subject import DatasetSubject, normalised_face

MPII = normalised_face((0, 21.8, -3.3))
"""Aimed at the mean of the corners of the eyes and of the mouth."""
_FIELDS = 28
_AT_THE_CENTRE = normalised_face((0, 0, 0))


def annotation_in(folder: Path) -> Path | None:
    path = folder / f"{folder.resolve().name}.txt"
    return path if path.is_file() and (folder / "Calibration").is_dir() else None


def mpii_person(annotation: Path) -> DatasetSubject:
    """Read one person. Faces are normalised by the data set's head poses, as its authors do."""
    rows = read_rows(annotation)
    if len(rows[0].fields) != _FIELDS:
        raise rows[0].error(f"it has {len(rows[0].fields)} fields, not MPIIFaceGaze's {_FIELDS}")
    values = np.array([row.numbers(row.fields[15:27], 12) for row in rows])
    turns, _, centres, targets = np.split(values, 4, axis=1)
    if (behind := centres[:, 2] <= 0).any():
        raise rows[behind.argmax()].error("the face is not in front of the camera")
    heads = np.array([cv2.Rodrigues(turn)[0] for turn in turns])
    forward = unit(centres)
    down = unit(np.cross(forward, heads[:, :, 0]))
    axes = np.stack([np.cross(down, forward), down, forward], 1)
    gaze, facing = (
        to_angles((axes @ each[..., None])[..., 0]) for each in (targets - centres, -heads[:, :, 2])
    )
    photos = [annotation.parent / row.file(0) for row in rows]
    lens = _camera(annotation.parent / "Calibration" / "Camera.mat")
    picture = partial(_picture, photos, lens, centres, heads)
    dots = np.unique([row.file(0) for row in rows], return_inverse=True)[1]
    return DatasetSubject(annotation.stem, MPII, gaze, facing, dots, picture)


def _picture(photos: list[Path], lens: Camera, centres: Array, heads: Array, number: int) -> Image:
    pose = HeadPose(centres[number], heads[number], heads[number, :, 0])
    return _AT_THE_CENTRE.patch(read_photo(photos[number]), lens, pose).image


def _camera(path: Path) -> Camera:
    with needs("scipy", "reading MPIIFaceGaze"):
        from scipy.io.matlab import MatReadError, loadmat

    cure = "Restore the data set's own file."
    try:
        fields = loadmat(str(path))
        (fx, _, cx), (_, fy, cy), _ = fields["cameraMatrix"].tolist()
        distortion = np.ravel(fields.get("distCoeffs", [])).tolist()
    except (OSError, MatReadError, ValueError, KeyError, IndexError, NotImplementedError) as error:
        raise AlfaError(f"{path} is missing, or has no cameraMatrix. {cure}") from error
    # The file does not give the photos' size, which a warp does not need.
    lens = dict(fx=fx, fy=fy, cx=cx, cy=cy, width=1, height=1, distortion=distortion)
    return Camera.parse(lens, path, cure)
