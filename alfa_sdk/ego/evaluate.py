"""A stream's score on recordings, beside the priors that see no picture."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.ego.bundle import EgoBundle
from alfa_runtime.ego.pace import PacedRunner
from alfa_runtime.geometry.warp import View
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.data.ego.recording import Recording, in_frame
from alfa_sdk.data.ego.splits import TRAIN, read_split, subset_of
from alfa_sdk.ego.metric import CELLS, AdaptiveF1, label
from alfa_sdk.models.protocol import EvalOptions


def evaluate_bundle(folder: Path, data: Path, options: EvalOptions) -> Mapping[str, object]:
    bundle = EgoBundle(folder, "auto")
    bundle.warn_if_untrained()
    return evaluate_stream(
        bundle.paced_runner(options.profile), bundle.manifest.view, data, options
    )


def evaluate_stream(
    stream: PacedRunner, view: View, data: Path, options: EvalOptions
) -> Mapping[str, object]:
    options.refuse_mirrored()
    recordings, training = recordings_in(data), []
    if options.split:
        split = read_split(options.split, recordings, data)
        recordings, training = subset_of(split, options.subset or "test"), split.get(TRAIN, [])
    elif options.subset:
        raise AlfaError("a subset is a part of a split. Give --split too.")
    figures = score_recordings(
        stream, view, recordings, prior_from=training, every_frame=options.every_frame,
        progress=True,
    )  # fmt: skip
    return {**figures, "dataset_prior_from": TRAIN if training else "the scored recordings"}


def score_recordings(
    stream: PacedRunner,
    view: View,
    recordings: Sequence[Recording],
    *,
    prior_from: Sequence[Recording] = (),
    every_frame: bool = False,
    progress: bool = False,
) -> dict[str, float]:
    """Stream each recording from its start, and score the fixations that are in the model's view.

    The data set prior is the mean label of `prior_from` or, with none, of `recordings`.
    """
    prior, rng = _mean_label(prior_from or recordings, view), np.random.default_rng(0)
    middle = np.array([0.5, 0.5])
    centred = label(middle)
    names = "", "random_prior_", "centre_prior_", "dataset_prior_"
    scores, distances = {name: AdaptiveF1() for name in names}, np.zeros(2)
    for recording in progress_bar(recordings, "scoring", show=progress):
        stream.reset()
        corner, extent = view.area(recording.size)
        stride = 1 if every_frame else recording.stride(stream.interval_s)
        gaze_frames = recording.gaze_frames(view, stride=stride)
        for frame in progress_bar(
            gaze_frames, recording.name, recording.frames // stride, show=progress
        ):
            heatmap, point = stream(frame.image, frame.time_s if every_frame else None)
            inside = (frame.point - corner) / extent
            if frame.fixation and recording.counts(frame.number) and in_frame(inside):
                maps = heatmap, rng.random((CELLS, CELLS)), centred, prior
                for score, each in zip(scores.values(), maps, strict=True):
                    score.add(each, inside)
                distances += np.linalg.norm([corner + extent * point, middle] - frame.point, axis=1)

    own = scores.pop("")
    if not own.count:
        raise AlfaError("no frame has a fixation to score. Is the gaze of these videos?")
    figures = {"count": own.count, **asdict(own.paper)}
    figures |= {f"{name}_sweep": value for name, value in asdict(own.sweep).items()}
    figures["distance"], figures["centre_prior_distance"] = (distances / own.count).tolist()
    for name, score in scores.items():
        figures |= {f"{name}f1": score.paper.f1, f"{name}f1_sweep": score.sweep.f1}
    return figures


def _mean_label(recordings: Sequence[Recording], view: View) -> Array:
    counts = np.zeros((CELLS + 1, CELLS + 1))
    for recording in recordings:
        numbers = [number for number in range(recording.frames) if recording.counts(number)]
        points, fixation = recording.track.at(np.array(numbers) / recording.fps)
        corner, extent = view.area(recording.size)
        inside = (points - corner) / extent
        cells = np.round(CELLS * inside[fixation & in_frame(inside)])
        np.add.at(counts, tuple(cells.astype(int).T), 1)
    labels = (counts[tuple(cell)] * label(cell / CELLS) for cell in np.argwhere(counts))
    return sum(labels, np.zeros((CELLS, CELLS)))
