"""How still and how quick the pointer is, on rendered clips with camera noise, at 30 FPS.

python benchmarks/pointer.py BUNDLE [SEED]     needs the render extra

The filter was tuned on seeds 0 to 2.
"""

import sys

import numpy as np
from speed.clips import FIXATION, FPS, pointer_figures, random_clip

from alfa_runtime import FaceGaze
from alfa_sdk.data.render.mesh import HeadMesh
from alfa_sdk.data.render.renderer import Renderer
from alfa_sdk.data.render.seated import DEVICES, FRAME

PEOPLE, DOTS = 12, 4


def main(bundle, seed=3):
    renderer, rows = Renderer(HeadMesh(), FRAME), {True: [], False: []}
    for number in range(PEOPLE):
        device = list(DEVICES.values())[number % len(DEVICES)]
        frames = list(
            random_clip(renderer, device, DOTS, np.random.default_rng([int(seed), number, 8]))
        )
        for smooth, found in rows.items():
            tracker = FaceGaze(bundle, camera=device.camera, screen=device.screen, smooth=smooth)
            faces = [tracker(frame, index / FPS)[0] for index, frame in enumerate(frames)]
            found.append(pointer_figures(faces, device.screen))
    print(
        f"{PEOPLE} people, {DOTS} dots of {FIXATION / FPS} s each: the mean, and the worst person"
    )
    for name in rows[True][0]:
        smoothed, raw = (np.array([each[name] for each in found]) for found in rows.values())
        print(
            f"{name:18} {smoothed.mean():.2f} {smoothed.max():.2f};",
            f"unsmoothed {raw.mean():.2f} {raw.max():.2f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
