"""Gaze angles and directions.

Angles are (pitch, yaw) in radians: positive pitch is up, positive yaw is toward the image's left.
Directions are unit vectors in OpenCV's camera axes: x right, y down, z into the scene.
"""

import numpy as np

from alfa_runtime.common.base import Array


def unit(vectors: Array) -> Array:
    """Scale (..., 3) vectors to length one."""
    return vectors / np.sqrt((vectors * vectors).sum(-1, keepdims=True))


def cross(first: Array, second: Array) -> Array:
    """The cross product of two (3,) vectors. NumPy's takes twenty times as long."""
    (a, b, c), (x, y, z) = first.tolist(), second.tolist()
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def to_direction(angles: Array) -> Array:
    """(..., 2) angles to (..., 3) directions."""
    pitch, yaw = angles[..., 0], angles[..., 1]
    level = np.cos(pitch)
    return -np.stack([level * np.sin(yaw), np.sin(pitch), level * np.cos(yaw)], axis=-1)


def to_angles(directions: Array) -> Array:
    """(..., 3) directions of any length to (..., 2) angles."""
    x, y, z = directions[..., 0], directions[..., 1], directions[..., 2]
    return np.stack([np.arctan2(-y, np.hypot(x, z)), np.arctan2(-x, -z)], axis=-1)


def head_angles(rotation: Array) -> Array:
    """A head's (pitch, yaw, roll). It faces as a gaze would, and rolls clockwise in the image."""
    facing = to_angles(-rotation[:, 2])
    level = np.array([np.cos(facing[1]), 0, -np.sin(facing[1])])
    down = cross(rotation[:, 2], level)
    return np.append(facing, np.arctan2(rotation[:, 0] @ down, rotation[:, 0] @ level))


def error_deg(first: Array, second: Array) -> Array:
    """The angle in degrees between two sets of (..., 2) angles."""
    a, b = (to_direction(np.asarray(angles, np.float64)) for angles in (first, second))
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1)))
