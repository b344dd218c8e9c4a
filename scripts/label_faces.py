"""Labels photos of real faces with other models' answers, for `alfa train --real`.

    python scripts/label_faces.py PHOTOS TEACHERS --out real [--model M]

PHOTOS is a folder of small pictures of one face each, such as FairFace's. TEACHERS holds
face_landmarker.task, gaze-estimation-adas-0002 and head-pose-estimation-adas-0001. It needs
`pip install mediapipe openvino`, in an environment of its own: MediaPipe brings another OpenCV.

The gaze is the mean of Intel's and of --model's, which is the embedded one unless given. The
teachers' answers are kept in --out, so that labelling again with a better model is quick.
A tenth of the photos, picked by name, goes to `held-out`, which training never reads.
"""

import argparse
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file, save_file

from alfa_runtime.common.base import Array, Image
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.angles import error_deg, to_angles, to_direction, unit
from alfa_runtime.geometry.head import MIRRORED, Crop, head_pose
from alfa_runtime.sources.labelled import Photo, collect_photos
from alfa_sdk.data.portraits import RealPortrait, is_held_out, shard_path, shards_in, write_shard
from alfa_sdk.face.fit.unlabelled import predict_both_ways
from alfa_sdk.face.model import FaceModel
from alfa_sdk.face.weights import predict

# Points of MediaPipe's mesh, from the image's left.
LANDMARKS = [33, 133, 362, 263, 168, 1, 2, 129, 358, 61, 291, 152, 234, 454]
LIDS = np.array([
    [[33, 246, 161, 160, 159, 158, 157, 173, 133], [33, 7, 163, 144, 145, 153, 154, 155, 133]],
    [[362, 398, 384, 385, 386, 387, 388, 466, 263], [362, 382, 381, 380, 374, 373, 390, 249, 263]],
])  # fmt: skip
IRISES = [468, 473]
AROUND_EYES = [
    [22, 23, 24, 27, 28, 110, 229, 230, 231],
    [252, 253, 254, 257, 258, 339, 449, 450, 451],
]
BARE_SKIN = [4, 5, 36, 50, 108, 151, 205, 266, 280, 337, 425]

OFFSETS_MM = np.array([
    (-1.2, 0.6, 1.4), (-1.4, 0, 2), (1.4, 0, 2), (1.2, 0.6, 1.4),
    (0, 0.2, 0.2), (0, -2.7, -1), (0, -1.2, -3.2), (1.4, 3.4, -1), (-1.4, 3.4, -1),
    (0.9, -0.6, -2), (-0.9, -0.6, -2), (0, -5.5, -4.8), (0.4, 7.5, 17.2), (-0.4, 7.5, 17.2),
])  # fmt: skip
"""From MediaPipe's points to ours, in the head's axes: least squares over 475 renders."""
INTEL_LEAN = np.array([0.2, 0.3])
"""The share of the head's pitch and yaw that Intel's model adds to a gaze into the lens."""
DISTANCE_MM = 1200
"""A guess. It matters little, as long as it is far."""

AT_LENS_DEG, NEAR_LENS_DEG = np.array([8, 4.5]), np.array([13, 8])
"""Most people whose (pitch, yaw) is read within the first look into the lens: the yaw has a sharp
peak there. Up to the second, they may or may not, and get no gaze."""
MOST_DISAGREEMENT_DEG = 14
A_SHARD = 1000


def opinions(photos: list[Photo], teachers: Path, cache: Path) -> dict[str, Array]:
    """The teachers' answers for each photo and its mirror image, NaN where they find no face."""
    names = np.array([zlib.crc32(Path(photo.name).name.encode()) for photo in photos])
    if cache.exists() and np.array_equal((kept := load_file(cache))["names"], names):
        return kept
    from teachers import Teachers

    ask, shapes = Teachers(teachers), {"mesh": (478, 3), "blink": (2,), "gaze": (2,)}
    found = {
        name: np.full((len(photos), 2, *shape), np.nan, "f4") for name, shape in shapes.items()
    }
    for number, photo in enumerate(progress_bar(photos, "asking the teachers")):
        image = photo.read()
        for side, picture in enumerate((image, cv2.flip(image, 1))):
            for table, answer in zip(found.values(), ask(picture) or (), strict=False):
                table[number, side] = answer
    ask.close()
    cache.parent.mkdir(parents=True, exist_ok=True)
    save_file(found | {"names": names}, cache)
    return found | {"names": names}


def head_axes(mesh: Array) -> Array:
    """Its rows are the head's x, y and z in the picture's axes."""
    across = unit(mesh[454] - mesh[234] + mesh[263] - mesh[33])
    back = unit(np.cross(across, mesh[152] - mesh[10]))
    return np.array([across, np.cross(back, across), back])


def landmarks_of(mesh: Array) -> Array:
    pixels_a_mm = np.linalg.norm(mesh[263] - mesh[33]) / 90
    return (mesh[LANDMARKS] + pixels_a_mm * OFFSETS_MM @ head_axes(mesh))[:, :2]


def cover_of(image: Image, mesh: Array) -> float:
    """1 for dark glasses, 0 for eyes that surely show, and NaN between."""
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (0, 0), 1.2) + 3.0

    def at(points: Array) -> Array:
        x, y = np.moveaxis(points[..., :2].round().clip(0, np.array(grey.shape[::-1]) - 1), -1, 0)
        return grey[y.astype(int), x.astype(int)]

    skin, irises = np.median(at(mesh[BARE_SKIN])), mesh[IRISES]
    lightness = np.median(at(mesh[AROUND_EYES]), 1).max() / skin
    whites = 0.4 * irises[:, None] + 0.6 * mesh[LIDS[:, 0, [0, -1]]]
    contrast = (at(whites).max(1) - at(irises)).mean() / skin
    if lightness < 0.36 and contrast < 0.07:
        return 1
    return 0 if lightness > 0.58 or contrast > 0.2 else np.nan


def without_gaze(
    image: Image, meshes: Array, blinks: Array, finder: FaceFinder
) -> RealPortrait | None:
    """Every label but the gaze. `meshes` and `blinks` are of the picture and its mirror image."""
    height, width = image.shape[:2]
    flipped = meshes[1] * (-1, 1, 1) + (width - 1, 0, 0)
    both = np.array([landmarks_of(meshes[0]), landmarks_of(meshes[1])[MIRRORED]])
    both[1, :, 0] = width - 1 - both[1, :, 0]
    lids = (meshes[0][LIDS] + flipped[LIDS[::-1, :, ::-1]])[..., :2] / 2
    irises = (meshes[0][IRISES] + flipped[IRISES[::-1]])[:, :2] / 2
    landmarks, closure, covered = both.mean(0), np.nan, np.nan
    side = Crop.around(landmarks).side
    if np.linalg.norm(both[0] - both[1], axis=1).mean() < 0.04 * side and side > width / 2:
        covered, blink = cover_of(image, meshes[0]), blinks.mean()
        if covered == 0 and not 0.35 < blink < 0.58:
            closure = float(blink > 0.5)
    elif detection := finder.refine(
        image, Crop(np.array([0.5 * width, 0.56 * height]), 0.9 * width)
    ):
        # MediaPipe misses most faces in profile, and the detector must learn those too.
        landmarks, lids, irises = detection.landmarks, lids * np.nan, irises * np.nan
    else:
        return None
    focal = Crop.around(landmarks).side / 185 * DISTANCE_MM
    x, y = landmarks[:4].mean(0)
    camera = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    unknown = np.full(3, np.nan)
    return RealPortrait(image, camera, landmarks, unknown, closure, lids, irises, False, covered)


def with_gaze(faces: list[RealPortrait], intel: Array, model: FaceModel) -> list[RealPortrait]:
    """`intel` is its (faces, 2) angles."""
    view = model.config.normalisation
    patches = [view.patch(f.image, f.lens, head_pose(f.landmarks, f.lens)) for f in faces]
    images = np.stack([patch.image for patch in patches])
    ours = np.mean(predict_both_ways(lambda some: predict(model.network, some), images), 0)
    opinion = np.array([intel, ours])
    # Those whose yaw is zero show each teacher's own offset in pitch.
    opinion[..., 0] -= np.median(opinion[:, abs(ours[:, 1]) < np.radians(3), 0], 1, keepdims=True)
    gaze = np.average(opinion, axis=0, weights=(1, 2))
    agreed = error_deg(*opinion) < MOST_DISAGREEMENT_DEG
    at_lens = agreed & (np.degrees(abs(gaze)) < AT_LENS_DEG).all(1)
    gaze[~agreed | (np.degrees(abs(gaze)) < NEAR_LENS_DEG).all(1)] = np.nan
    gaze[at_lens] = 0
    return [
        replace(face, direction=to_direction(angles) @ patch.rotation, at_lens=flag)
        for face, patch, angles, flag in zip(faces, patches, gaze, at_lens, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("teachers", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()

    photos, finder = collect_photos(options.photos), FaceFinder()
    found = opinions(photos, options.teachers, options.out / "teachers.safetensors")
    faces = {
        n: face
        for n, photo in enumerate(progress_bar(photos, "labelling"))
        if (face := without_gaze(photo.read(), found["mesh"][n], found["blink"][n], finder))
    }
    open_eyed = [n for n, face in faces.items() if face.closure == 0]
    heads = np.array([[to_angles(-head_axes(m)[2]) for m in found["mesh"][n]] for n in open_eyed])
    intel = ((found["gaze"][open_eyed] - INTEL_LEAN * heads) * [(1, 1), (1, -1)]).mean(1)
    labelled = with_gaze([faces[n] for n in open_eyed], intel, FaceModel.load(options.model))
    faces.update(zip(open_eyed, labelled, strict=True))

    for folder, held in ((options.out, False), (options.out / "held-out", True)):
        part = [face for n, face in faces.items() if is_held_out(Path(photos[n].name)) == held]
        for old in shards_in(folder):
            old.unlink()
        for first in range(0, len(part), A_SHARD):
            write_shard(shard_path(folder, f"{first:06}"), part[first : first + A_SHARD])
        counts = {
            "with lids": sum(np.isfinite(face.lids).all() for face in part),
            "with a gaze": sum(np.isfinite(face.direction).all() for face in part),
            "into the lens": sum(face.at_lens for face in part),
            "with shut eyes": sum(face.closure == 1 for face in part),
            "in dark glasses": sum(face.covered == 1 for face in part),
        }
        print(f"{folder}: {len(part)} faces;", ", ".join(f"{n} {k}" for k, n in counts.items()))


if __name__ == "__main__":
    main()
