"""Inputs, from the packaged rendered person and the ego simulation. Each function is a job."""

import shutil
from functools import partial, wraps
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from worker import FPS

from alfa_runtime.face.detect import FaceFinder
from alfa_runtime.sources.labelled import read_targets
from alfa_runtime.tools.sinks import table, write_photo
from alfa_sdk.data.ego.simulation import simulated
from alfa_sdk.data.embedded import ASSETS
from alfa_sdk.data.portraits import Renders, shard_path, write_shard

DEMO = ASSETS / "demo"

_NOISE_LEVELS = 3
_TILE, _CROWD = (360, 480), (2, 5)


def maker(write):
    return wraps(write)(lambda out, *arguments: partial(write, Path(out), *arguments))


@maker
def clip(out, scene, width, height, frames):
    if scene == "face":
        _encode(out, _swaying(width, height, frames))
    else:
        _encode(out, (image for image, _ in islice(simulated([7], (width, height)), frames)))


@maker
def crowd(out, faces, frames):
    """The frame is as large for one face as for ten."""

    def tiled(tile):
        tiles = [tile if n < faces else np.full_like(tile, 128) for n in range(np.prod(_CROWD))]
        return np.vstack([np.hstack(tiles[row :: _CROWD[0]]) for row in range(_CROWD[0])])

    _encode(out, map(tiled, _swaying(*_TILE, frames)))


@maker
def repeated(out, video, frames):
    """The clip over and over, copied packet by packet."""
    with av.open(video) as source, av.open(out, "w") as target:
        track = source.streams.video[0]
        copy = target.add_stream_from_template(track)
        packets = [packet for packet in source.demux(track) if packet.size]
        for number, packet in enumerate(islice(cycle(packets), frames)):
            again, shift = av.Packet(bytes(packet)), number // len(packets) * track.duration
            again.pts, again.dts = packet.pts + shift, packet.dts + shift
            again.time_base, again.duration = packet.time_base, packet.duration
            again.is_keyframe, again.stream = packet.is_keyframe, copy
            target.mux(again)


@maker
def photos(out, kind, number):
    """The demo's photos over and over, each time with other noise."""
    targets = cycle(read_targets(DEMO / kind / "targets.csv").items())
    with table(str(out / "targets.csv"), ("file", "x", "y")) as write:
        for index, (name, (x, y)) in enumerate(islice(targets, number)):
            write_photo(out / f"{index:03}.jpg", _noisy(cv2.imread(DEMO / kind / name)))
            write({"file": f"{index:03}.jpg", "x": x, "y": y})
    for name in ("camera.json", "screen.json"):
        shutil.copy(DEMO / name, out)


@maker
def renders(out):
    """The packaged portraits, as a shard to validate on and one to train on."""
    packaged = Renders.packaged()
    portraits = [packaged[number] for number in range(len(packaged))]
    write_shard(shard_path(out, "0"), portraits[:4])
    write_shard(shard_path(out, "1"), portraits[4:])


def _swaying(width, height, frames):
    """A head that shifts, rolls and nears, and ends where it began. The room holds still."""
    photo = cv2.imread(DEMO / "test" / "05.jpg")
    face = FaceFinder()(photo)[0].crop
    pixels = np.dstack(np.meshgrid(*map(np.arange, photo.shape[1::-1]))).astype(np.float32)
    share = np.clip(2.5 - 2 * np.linalg.norm(pixels - face.centre, axis=2) / face.side, 0, 1)
    scale = height / len(photo)
    fill = np.array([[scale, 0, width / 2 - scale * face.centre[0]], [0, scale, 0]])
    for phase in np.linspace(0, 2 * np.pi, frames, endpoint=False):
        move = cv2.getRotationMatrix2D(face.centre, 4 * np.sin(phase), 1 + 0.04 * np.cos(phase))
        move[:, 2] += 20 * np.sin(phase), 6 * np.sin(2 * phase)
        source = pixels + share[..., None].astype("f") * (cv2.transform(pixels, move) - pixels)
        moved = cv2.remap(photo, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        yield cv2.warpAffine(moved, fill, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _noisy(image):
    noise = cv2.randn(np.empty(image.shape, np.int16), (0,) * 3, (_NOISE_LEVELS,) * 3)
    return cv2.add(image, noise, dtype=cv2.CV_8U)


def _encode(out, images):
    """H.264 as a camera writes it: a key frame each second, and about 0.15 bits a pixel."""
    with av.open(out, "w") as container:
        track = container.add_stream("libx264", FPS, {"preset": "veryfast", "g": str(FPS)})
        for number, image in enumerate(images):
            if not number:
                track.height, track.width = image.shape[:2]
                track.bit_rate = round(0.15 * FPS * track.width * track.height)
            container.mux(track.encode(av.VideoFrame.from_ndarray(_noisy(image), "bgr24")))
        container.mux(track.encode())
