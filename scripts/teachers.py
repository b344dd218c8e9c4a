"""The published models that label real faces: MediaPipe's face mesh, and Intel's gaze model."""

from pathlib import Path

import cv2
import mediapipe
import numpy as np
import openvino
from mediapipe.tasks.python import BaseOptions, vision

from alfa_runtime.common.base import Array, Image

_EYE_CORNERS = [33, 133, 362, 263]
_INPUT_PX = 60
_EYE_SQUARE = 1.8
"""Intel's eye crop, over the distance between the eye's corners."""


class Teachers:
    def __init__(self, folder: Path) -> None:
        options = vision.FaceLandmarkerOptions(
            BaseOptions(model_asset_path=str(folder / "face_landmarker.task")),
            min_face_detection_confidence=0.3,
            output_face_blendshapes=True,
        )
        self._mesh = vision.FaceLandmarker.create_from_options(options)
        settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        self._head, self._gaze = (
            openvino.Core().compile_model(folder / f"{name}.xml", "CPU", settings)
            for name in ("head-pose-estimation-adas-0001", "gaze-estimation-adas-0002")
        )

    def close(self) -> None:
        self._mesh.close()

    def __call__(self, image: Image) -> tuple[Array, Array, Array] | None:
        """The mesh, the blink and the gaze; or None if MediaPipe finds no face.

        The mesh is (478, 3) pixels, with depth at the same scale. The blink is a score from 0 to 1
        for each eye. The gaze is (pitch, yaw) in radians from the line to the camera, as if the
        picture were turned until the eyes are level.
        """
        # Its detector misses a face that fills the picture.
        margin = max(image.shape) // 4
        padded = cv2.copyMakeBorder(image, *[margin] * 4, cv2.BORDER_REPLICATE)
        rgb = cv2.cvtColor(padded, cv2.COLOR_BGR2RGB)
        found = self._mesh.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, rgb))
        if not found.face_landmarks:
            return None
        height, width = padded.shape[:2]
        mesh = np.array([(p.x, p.y, p.z) for p in found.face_landmarks[0]]) * (width, height, width)
        mesh[:, :2] -= margin + 0.5
        scores = {each.category_name: each.score for each in found.face_blendshapes[0]}
        blink = np.array([scores["eyeBlinkRight"], scores["eyeBlinkLeft"]])
        return mesh, blink, self._intel(image, mesh[:468, :2])

    def _intel(self, image: Image, points: Array) -> Array:
        corners = points[_EYE_CORNERS]
        across, down = corners[2:].mean(0) - corners[:2].mean(0)
        roll = np.arctan2(down, across)
        low, high = points.min(0), points.max(0)
        pose = self._head(_square(image, (low + high) / 2, 1.3 * (high - low).max(), roll))
        left, right = (
            _square(image, eye.mean(0), _EYE_SQUARE * np.linalg.norm(eye[1] - eye[0]), roll)
            for eye in corners.reshape(2, 2, 2)
        )
        angles = np.array([[pose["fc_y"].item(), pose["fc_p"].item(), 0]], np.float32)
        inputs = {"left_eye_image": left, "right_eye_image": right, "head_pose_angles": angles}
        x, y, z = self._gaze(inputs)[0][0]
        return np.array([np.arctan2(y, np.hypot(x, z)), -np.arctan2(x, abs(z))])


def _square(image: Image, centre: Array, side: float, roll: float) -> Array:
    """A (1, 3, 60, 60) crop, turned level. It is cut at twice that size, against aliasing."""
    size = 2 * _INPUT_PX
    move = cv2.getRotationMatrix2D(centre.tolist(), np.degrees(roll), size / side)
    move[:, 2] += (size - 1) / 2 - centre
    crop = cv2.warpAffine(image, move, (size, size), borderMode=cv2.BORDER_REPLICATE)
    crop = cv2.resize(crop, (_INPUT_PX, _INPUT_PX), interpolation=cv2.INTER_AREA)
    return crop.transpose(2, 0, 1)[None].astype(np.float32)
