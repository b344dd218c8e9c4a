"""A heatmap and its point, drawn on a frame."""

import cv2
import numpy as np

from alfa_runtime.arrays import Image
from alfa_runtime.ego.gaze import Gaze

_MOST_OPAQUE = 0.55
_DRAWN_PX = 512


def draw_gaze(frame: Image, gaze: Gaze) -> Image:
    height, width = frame.shape[:2]
    left, top, across, down = gaze.area
    # Drawn small and then enlarged, since a smooth map gains nothing from more pixels.
    cell = _DRAWN_PX / len(gaze.heatmap)
    place = [[across * cell, 0, left * _DRAWN_PX - 0.5], [0, down * cell, top * _DRAWN_PX - 0.5]]
    heat = cv2.warpAffine(gaze.heatmap / gaze.heatmap.max(), np.array(place), (_DRAWN_PX,) * 2)
    colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_TURBO)
    share = cv2.resize(_MOST_OPAQUE * np.sqrt(heat), (width, height))
    picture = cv2.blendLinear(cv2.resize(colours, (width, height)), frame, share, 1 - share)
    point, radius = (round(gaze.x * width), round(gaze.y * height)), max(height // 45, 3)
    cv2.circle(picture, point, radius, (255, 255, 255), max(radius // 5, 1), cv2.LINE_AA)
    return picture
