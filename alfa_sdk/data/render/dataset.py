"""Renders a training set, on every core, taking up where an earlier run stopped."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

from alfa_runtime.progress import progress_bar
from alfa_sdk.data.render.mesh import HeadMesh
from alfa_sdk.data.render.portraits import portraits
from alfa_sdk.data.render.renderer import Renderer
from alfa_sdk.data.renders import PORTRAIT_PX, shard_path, write_shard

PEOPLE_A_SHARD = 100


def render_dataset(folder: Path, people: int, seed: int = 0) -> None:
    """Fill `folder` with the portraits of `people` people. Shards that are there are kept."""
    everyone = range(people)
    shards = [everyone[first : first + PEOPLE_A_SHARD] for first in everyone[::PEOPLE_A_SHARD]]
    missing = [shard for shard in shards if not _path(folder, seed, shard).exists()]
    # Each worker has a core to itself; these libraries read their thread counts as they load.
    os.environ.update(LP_NUM_THREADS="0", OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        done = pool.map(partial(_render_shard, folder, seed), missing)
        for _ in progress_bar(done, "rendering", len(missing)):
            pass


def _path(folder: Path, seed: int, people: range) -> Path:
    return shard_path(folder, f"{seed}-{people.start:06}")


@cache
def _renderer() -> Renderer:
    return Renderer(HeadMesh(), (PORTRAIT_PX, PORTRAIT_PX))


def _render_shard(folder: Path, seed: int, people: range) -> None:
    pictures = [each for person in people for each in portraits(_renderer(), seed, person)]
    write_shard(_path(folder, seed, people), pictures)
