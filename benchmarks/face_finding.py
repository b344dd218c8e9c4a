"""Whether real faces are found, and whether eyes that are hidden give no gaze.

python benchmarks/face_finding.py DATA BUNDLE [--held-out]

DATA is as for real_faces.py, and holds train/fairface too, of which only the tenth that training
never reads is used. The covers are drawn here, on real frames, and share no code or shape with
training's.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from alfa_runtime import FaceGaze
from alfa_runtime.face.detect import Detector
from alfa_runtime.sources import photos_in, read_photo
from alfa_sdk.data.portraits import is_held_out

COVERED_A_SET = 40
SIZE, EYES = (400, 400), np.array([(137, 200), (263, 200)])
"""Covers are drawn at two pixels a millimetre, with the eyes there. They have an opacity too."""
X, Y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in SIZE))


def aviators(face, rng):
    opacity = np.zeros(SIZE, np.float32)
    lens = np.array([(-52, -26), (0, -32), (50, -24), (44, 14), (10, 48), (-30, 50), (-54, 14)])
    for eye, side in zip(EYES, (1, -1), strict=True):
        cv2.fillPoly(opacity, [eye + lens * (side, 1)], 1)
    return (85 - (250 - Y[..., None]).clip(0, 80)) * rng.uniform(0.4, 1.3, 3), opacity


def visor(face, rng):
    """Mirrored, from ear to ear."""
    hues = np.dstack([(X / 3 + rng.uniform(0, 180)) % 180, 0 * X + 200, 0 * X + 190])
    edge = 238 - 30 * np.exp(-(((X - 200) / 18) ** 2))
    return cv2.cvtColor(hues.astype(np.uint8), cv2.COLOR_HSV2BGR), (Y > 168) & (edge > Y)


def palm(face, rng):
    """Their own cheek, enlarged, over half of the face."""
    skin = cv2.resize(face[232:282, 112:162], SIZE, interpolation=cv2.INTER_CUBIC)
    return skin, (X + 9 * np.sin(Y / 23) < rng.uniform(185, 215)) & (110 + abs(X - 130) / 2 < Y)


def page(face, rng):
    paper = np.full((*SIZE, 3), 235, np.uint8)
    for row in range(20, 400, 22):
        words = "".join(rng.choice(list("abcdefghij  "), 40))
        cv2.putText(paper, words, (0, row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (40, 40, 40))
    return paper, rng.uniform(185, 320) > X + 0.2 * (Y - 200)


def fringe(face, rng):
    hair, opacity = np.zeros((*SIZE, 3), np.uint8), np.zeros(SIZE, np.float32)
    for x in rng.uniform(70, 190, 500):
        ends = (int(x + 25), 70), (int(x + rng.normal(-10, 6)), int(rng.normal(245, 12)))
        cv2.line(hair, *ends, (rng.uniform(0.3, 1.5) * np.array([25, 40, 60])).tolist(), 2)
        cv2.line(opacity, *ends, 1, 2)
    return hair, opacity


def glare(face, rng):
    """Light adds to what is behind it, until the sensor saturates."""
    spots = (np.hypot((X - x) / 36, (Y - y) / 24) for x, y in EYES + rng.normal(0, 5, 2))
    light = rng.uniform(230, 400) * sum(np.exp(-(spot**2)) for spot in spots)
    return face + light[..., None], light > 2


def blinds(face, rng):
    """A window with slats, in both lenses."""
    lenses = (abs(abs(X - 200) - 63) < 38) & (abs(Y - 200 + 0.15 * (X % 126 - 63)) < 24)
    light = 190 + 60 * np.sin(Y / rng.uniform(1, 2.5))
    return face + light[..., None] * (1.1, 1, 0.85), lenses


COVERS = aviators, visor, palm, page, fringe, glare, blinds


def with_cover(image, landmarks, cover, rng):
    eyes = landmarks[:4].reshape(2, 2, 2).mean(1)
    (to_image, _), shape = cv2.estimateAffinePartial2D(EYES.astype(float), eyes), image.shape[1::-1]
    face = cv2.warpAffine(image, to_image, SIZE, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    side = rng.choice([1, -1])
    layer = np.dstack(cover(face[:, ::side], rng)).astype(np.float32)[:, ::side].clip(0, 255)
    layer = cv2.warpAffine(cv2.GaussianBlur(layer, (0, 0), 1), to_image, shape)
    return (image + layer[..., 3:] * (layer[..., :3] - image)).astype(np.uint8)


def alone(tracker, image):
    tracker.reset()
    return tracker(image)


def fairface(tracker, folder):
    detect, groups = Detector(), defaultdict(list)
    for row in csv.DictReader((folder / "people.csv").read_text().splitlines()):
        if is_held_out(folder / row["file"]):
            image = read_photo(folder / row["file"])
            faces = alone(tracker, image)
            result = bool(detect(image)), bool(faces), bool(faces) and not faces[0].eyes_visible
            for group in ("FairFace", f"  {row['race']}"):
                groups[group].append(result)
    print(f"{'':20} photos  detected  with landmarks  eyes hidden, dark glasses included")
    for name, rows in sorted(groups.items(), key=lambda item: (item[0][0] == " ", item[0])):
        detected, placed, hidden = np.mean(rows, 0)
        print(f"{name:20} {len(rows):6} {detected:9.1%} {placed:15.1%} {hidden:12.1%}")


def recordings(tracker, data, names):
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    print(f"\n{'clear':20} frames  missed  extra faces  no gaze")
    for name in names:
        folders = [data / name, *(data / name).glob("*/")]
        paths = [path for each in folders if any(each.glob("*.jpg")) for path in photos_in(each)]
        found = [alone(tracker, read_photo(path)) for path in paths]
        seen = [(path, faces[0]) for path, faces in zip(paths, found, strict=True) if faces]
        extra, hidden = sum(map(len, found)) - len(seen), [not f.eyes_visible for _, f in seen]
        print(
            f"{name:20} {len(paths):6} {len(paths) - len(seen):7} {extra:12} {np.mean(hidden):8.1%}"
        )
        for path, face in seen[:: max(len(seen) // COVERED_A_SET, 1)]:
            image = read_photo(path)
            for cover in COVERS:
                faces = alone(tracker, with_cover(image, face.landmarks, cover, rng))
                outcome = not any(each.eyes_visible for each in faces), not faces
                for group in (f"  {cover.__name__}", "all"):
                    outcomes[group].append(outcome)
    print(f"\n{'covered':20} frames  no gaze  no face either")
    for name, rows in sorted(outcomes.items()):
        print(f"{name:20} {len(rows):6}", "{:8.1%} {:15.1%}".format(*np.mean(rows, 0)))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--held-out", action="store_true")
    options = parser.parse_args()
    tracker = FaceGaze(options.bundle)
    fairface(tracker, options.data / "train" / "fairface")
    names = ["dev/portraits", "dev/clicks", "dev/monitor"] + ["faces/tablet"] * options.held_out
    recordings(tracker, options.data, names)


if __name__ == "__main__":
    main()
