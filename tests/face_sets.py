"""The rendered demo person, written in each data set's format by its owners' formulas.

Of the product, only the landmarks and the head pose are used: they stand for the owners' own.
"""

from functools import cache

import cv2
import h5py
import numpy as np
from scipy.io import savemat

from alfa_runtime import Camera, Screen
from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.geometry.head import MEAN_FACE_MM, head_pose
from alfa_sdk.data.faces.folder import labelled_photos
from samples import CAMERA, SCREEN, TEST

NOSE, MOUTH = MEAN_FACE_MM[7:9].mean(0) / 2, MEAN_FACE_MM[9:11].mean(0) / 3


@cache
def gaze_frames():
    """Each photo, with the point between its eyes, its head's rotation and its target."""
    finder, camera, screen = FaceFinder(), Camera.load(CAMERA), Screen.load(SCREEN)
    found = []
    for photo in labelled_photos(TEST):
        pose = head_pose(finder(image := photo.read())[0].landmarks, camera)
        found.append((image, pose.origin, pose.rotation, screen.to_camera(np.array(photo.target))))
    return found


def axes_toward(point, across):
    forward = point / np.linalg.norm(point)
    down = np.cross(forward, across)
    down /= np.linalg.norm(down)
    return np.array([np.cross(down, forward), down, forward])


def normalised(aim, side=224, focal=960, distance=600):
    """Each face, its unit gaze and its head's rotation, after Zhang, Sugano and Bulling (2018)."""
    for image, eyes, head, target in gaze_frames():
        centre = eyes + head @ aim
        axes = axes_toward(centre, head[:, 0])
        virtual = np.array([[focal, 0, side / 2], [0, focal, side / 2], [0, 0, 1]])
        scale = np.diag([1, 1, distance / np.linalg.norm(centre)])
        warp = virtual @ scale @ axes @ np.linalg.inv(Camera.load(CAMERA).matrix)
        gaze = axes @ (target - centre)
        face = cv2.warpPerspective(image, warp, (side, side))
        yield face, gaze / np.linalg.norm(gaze), axes @ head


def pitch_yaw(gaze):
    return np.arcsin(-gaze[1]), np.arctan2(-gaze[0], -gaze[2])


def xgaze(folder, side=224, names=("subject0000",)):
    faces, gazes, heads = zip(*normalised(NOSE, side, distance=600 * 224 / side), strict=True)
    for part in "train", "test":
        (folder / part).mkdir(parents=True)
        for name in names:
            with h5py.File(folder / part / f"{name}.h5", "w") as file:
                file.create_dataset(
                    "face_patch", data=faces, chunks=(1, side, side, 3), compression="lzf"
                )
                file["face_head_pose"] = [pitch_yaw(-head[:, 2]) for head in heads]
                file["frame_index"] = np.arange(len(faces))[:, None] // 3
                if part == "train":
                    file["face_gaze"] = [pitch_yaw(gaze) for gaze in gazes]


def xgaze_448(folder):
    xgaze(folder, 448)


def mpii_normalised(folder):
    pictures, labels = [], []
    for face, gaze, head in normalised(MOUTH, 448, 3200, 1000):
        # Its owners' three steps in MATLAB, whose arrays HDF5 holds with their axes reversed.
        pictures.append(np.rot90(np.fliplr(face)).T)
        labels.append([*pitch_yaw(gaze), *pitch_yaw(-head[:, 2]), *[0] * 12])
    with h5py.File(folder / "p00.mat", "w", userblock_size=512) as file:
        file["Data/data"], file["Data/label"] = np.float32(pictures), labels


def mpii(folder):
    person, lines = folder / "p00", []
    for part in "Calibration", "day01":
        (person / part).mkdir(parents=True)
    lens = {"cameraMatrix": Camera.load(CAMERA).matrix, "distCoeffs": np.zeros((1, 5))}
    savemat(person / "Calibration" / "Camera.mat", lens)
    for number, (image, eyes, head, target) in enumerate(gaze_frames()):
        cv2.imwrite(str(person / (name := f"day01/{number:04}.jpg")), image)
        pose = *cv2.Rodrigues(head)[0].ravel(), *eyes, *(eyes + head @ MOUTH), *target
        lines.append(" ".join([name, *["0"] * 14, *(f"{each:f}" for each in pose), "left"]))
    (person / "p00.txt").write_text("\n".join(lines) + "\n")


def write_labels(folder, name, header, rows):
    """`rows` are a picture, its path, and the fields after the paths of the face and the eyes."""
    lines = [header]
    for face, path, *fields in rows:
        file = folder / "Image" / path.replace("\\", "/")
        file.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(file), face)
        words = [f if isinstance(f, str) else ",".join(map(str, np.ravel(f))) for f in fields]
        lines.append(" ".join([path, "left.jpg", "right.jpg", *words]))
    (folder / "Label").mkdir(exist_ok=True)
    (folder / "Label" / f"{name}.label").write_text("\n".join(lines) + "\n")


def eyediap(folder):
    """As if prepared on Windows, and with a head whose z axis points out of the face."""
    rows = [
        (face, f"p1\\face\\{n}.jpg", f"1_A_CS_M_{n}", gaze, cv2.Rodrigues(head * (1, -1, -1))[0],
         pitch_yaw(gaze)[::-1], (0, 0))
        for n, (face, gaze, head) in enumerate(normalised(np.array([0, 12, 5])))
    ]  # fmt: skip
    write_labels(folder, "p1", "Face Left Right metapath 3DGaze 3DHead 2DGaze 2DHead", rows)


def mpii_labels(folder):
    """Every other face is mirrored."""
    rows = []
    for n, (face, gaze, head) in enumerate(normalised(MOUTH)):
        if n % 2:
            face, gaze = cv2.flip(face, 1), gaze * (-1, 1, 1)
        names = f"p00/face/{n}.jpg", f"day01/{n:04}.jpg", "right" if n % 2 else "left"
        rows.append((face, *names, gaze, cv2.Rodrigues(head)[0], pitch_yaw(gaze)[::-1], (0, 0)))
    header = "Face Left Right Origin WhichEye 3DGaze 3DHead 2DGaze 2DHead"
    write_labels(folder, "p00", header, rows)


def gaze360(folder, side_mm=160):
    """A box, not turned. The gaze has x left, y up, and z from the camera to the eyes."""
    rows, camera = [], Camera.load(CAMERA)
    for n, (image, eyes, head, target) in enumerate(gaze_frames()):
        middle = camera.matrix @ (eyes + head @ (0, 36, 0))
        side = round(side_mm * camera.fx / middle[2])
        box = cv2.getRectSubPix(image, (side, side), middle[:2] / middle[2])
        gaze = axes_toward(eyes, (1, 0, 0)) @ (target - eyes) * (-1, -1, 1)
        gaze /= np.linalg.norm(gaze)
        yaw_pitch = np.arctan2(gaze[0], -gaze[2]), np.arcsin(gaze[1])
        rows.append((cv2.resize(box, (224, 224)), f"test/Face/{n}.jpg", n, gaze, yaw_pitch))

    def part(name, origin):
        named = [(face, path, origin(n), *rest) for face, path, n, *rest in rows]
        write_labels(folder, name, "Face Left Right Origin 3DGaze 2DGaze", named)

    part("test", lambda n: f"rec_009/head/000001/{n:06}.jpg")
    part("train", lambda n: f"rec_00{n // 6}/head/00000{n % 2}/{n:06}.jpg")


WRITERS = xgaze, xgaze_448, mpii, mpii_normalised, mpii_labels, eyediap, gaze360
