"""The `.label` files of GazeHub's preprocessing, for Gaze360, EyeDiap and MPIIFaceGaze."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from alfa_runtime.common.base import AlfaError, Array, Image
from alfa_runtime.geometry.angles import error_deg, to_angles
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.sources import read_photo
from alfa_sdk.data.faces.readers.mpii import MPII
from alfa_sdk.data.faces.readers.rows import TextRow, read_rows
from alfa_sdk.data.faces.subject import DatasetSubject

GAZE360 = Normalisation(
    width=224, height=224, focal_px=3000, distance_mm=2000, centre_row=111.5, aim_mm=(0, 30, 0),
    level=False,
)  # fmt: skip
"""A detector's square box, of about 150 mm, seen from afar and never turned."""
_GAZE360_AXES = -1, -1, 1
"""Its x points left and its y up."""
_AGREED_DEG = 1


def gazehub_people(path: Path) -> list[DatasetSubject]:
    header, *rows = read_rows(path)
    at = {name.lower(): place for place, name in enumerate(header.fields)}
    if not {"face", "3dgaze", "2dgaze"} <= set(at):
        raise AlfaError(
            f"{path} needs a first line that names Face, 3DGaze and 2DGaze, as GazeHub's scripts "
            "write it. For ETH-XGaze, give its HDF5 files."
        )
    if not rows:
        raise header.error("no sample follows this header")

    def column(name: str, count: int) -> Array:
        return np.array([row.numbers(row.fields[at[name]].split(","), count) for row in rows])

    angles, is_gaze360 = _gaze(column("3dgaze", 3), column("2dgaze", 2)[:, ::-1], rows)
    heads = _facing(column("3dhead", 3)) if "3dhead" in at else np.full_like(angles, np.nan)
    if "whicheye" in at:
        # These faces are mirrored. Their gaze is too, but their head's turn is not, quite.
        heads[[row.fields[at["whicheye"]].lower() == "right" for row in rows]] = np.nan
    faces = [row.file(at["face"]) for row in rows]
    origins = [row.file(at.get("origin", at["face"])) for row in rows]
    # MPIIFaceGaze's list of 3,000 has some photos more than once.
    dots = np.unique(origins, return_inverse=True)[1]

    people: dict[str, list[int]] = {}
    for number, (face, origin) in enumerate(zip(faces, origins, strict=True)):
        folders = (
            origin.replace("/head/", "/").split("/")[:-1]
            if is_gaze360
            else face.split("/")[:-1][:1]
        )
        people.setdefault("/".join(folders) or path.stem, []).append(number)
    view, root = GAZE360 if is_gaze360 else MPII, _pictures_root(path, faces[0])
    return [
        DatasetSubject(
            name,
            view,
            angles[own],
            heads[own],
            dots[own],
            partial(_picture, root, [faces[n] for n in own]),
        )
        for name, own in people.items()
    ]


def _gaze(vectors: Array, stated: Array, rows: list[TextRow]) -> tuple[Array, bool]:
    """The vectors as angles, and whether they were in Gaze360's axes, or else in OpenCV's.

    The `stated` angles mean the same in every data set, so they tell which.
    """
    readings = to_angles(np.stack([vectors, vectors * _GAZE360_AXES]))
    residuals = error_deg(readings, stated)
    best = int(np.median(residuals, axis=1).argmin())
    if (wrong := residuals[best] > _AGREED_DEG).any():
        raise rows[wrong.argmax()].error("2DGaze is not the (yaw, pitch) of 3DGaze, in radians")
    return readings[best], best == 1


def _facing(turns: Array) -> Array:
    """Rotation vectors to the heads' (pitch, yaw), whichever way the data's z axis points."""
    axes = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    return to_angles(-axes * np.sign(axes[:, 2:]))


def _pictures_root(labels: Path, first: str) -> Path:
    folder = labels.absolute().parent
    for root in folder.parent / "Image", folder / "Image", folder:
        if (root / first).is_file():
            return root
    raise AlfaError(
        f"{labels} lists {first}, which is not in {folder.parent / 'Image'}. Keep the Image "
        "folder beside the Label folder."
    )


def _picture(root: Path, files: list[str], number: int) -> Image:
    image = read_photo(root / files[number])
    if image.shape[0] != image.shape[1]:
        raise AlfaError(f"{root / files[number]} is not square. Give GazeHub's pictures of faces.")
    return image
