"""Training an ego model on recordings with gaze, alone or from a teacher."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from alfa_runtime.common.atomic import atomic_path
from alfa_runtime.common.base import AlfaError, Array
from alfa_runtime.common.progress import progress_bar
from alfa_runtime.ego.pace import PacedRunner
from alfa_runtime.geometry.warp import View
from alfa_sdk.data.ego.clips import Clips, reframed
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.data.ego.recording import Recording, in_frame
from alfa_sdk.data.ego.splits import TRAIN, VALIDATION, read_split, subset_of, usual_split
from alfa_sdk.ego.config import EgoConfig
from alfa_sdk.ego.evaluate import score_recordings
from alfa_sdk.ego.importers import downloaded_encoder
from alfa_sdk.ego.network.loss import clip_loss
from alfa_sdk.ego.network.step import EgoNet
from alfa_sdk.ego.weights import EgoWeights, new_network, paced_runner, save_model
from alfa_sdk.training.devices import Processes
from alfa_sdk.training.loop import Stage, checkpoints_for, train_stage
from alfa_sdk.training.settings import TrainingSettings

_CLIP_STEPS = 8
_EPOCHS = 25
_RAMP = 10 / _EPOCHS
"""The share of the training over which scheduled sampling rises, as in the paper."""
_LEAST_STEPS = 200


def train_on_folder(
    data: Path, out: Path, config: EgoConfig, settings: TrainingSettings,
    say: Callable[[str], None], *, split: Path | None, teacher: Path | None,
) -> dict[str, float] | None:  # fmt: skip
    """Train on the training subset. The first process returns the validation scores, if any."""
    recordings = recordings_in(data)
    subsets = read_split(split, recordings, data) if split else usual_split(recordings)
    training, larger = subset_of(subsets, TRAIN), EgoWeights.load(teacher) if teacher else None
    if larger and not larger.config.trained:
        raise AlfaError(f"{teacher} is not a trained ego model. Import or train the teacher first.")
    network = train_ego(training, config, settings, out, larger)
    if not Processes.find().first:
        return None
    say(f"Wrote {out}, trained on {len(training)} recordings.")
    if not (held := subsets.get(VALIDATION)):
        return None
    say(f"On {len(held)} others:")
    stream = paced_runner(network)
    return score_recordings(stream, config.view, held, prior_from=training, progress=True)


def train_ego(
    recordings: Sequence[Recording],
    config: EgoConfig,
    settings: TrainingSettings,
    out: Path,
    teacher: EgoWeights | None = None,
) -> EgoNet:
    if config.history_form != "probabilities":
        raise AlfaError("labels cannot stand in for logits. Leave history_form as it is to train.")
    clips = Clips(recordings, config.view, config.interval_s, _CLIP_STEPS)
    processes = Processes.find()
    size = settings.batch * processes.count
    steps = settings.steps or max(
        settings.with_defaults(epochs=_EPOCHS).epochs * clips.count // size, _LEAST_STEPS
    )
    source = config.encoder.source
    origin = f"{steps} steps of {size} clips from {len(recordings)} recordings, at a rate of "
    origin += f"{settings.learning_rate}, seed {settings.seed}"
    licence = "the terms of its training data" + (f", and of {source}" if source else "")
    if teacher:
        origin += f", taught by {teacher.hash[:12]} ({teacher.config.origin})"
        licence += f"; and its teacher's: {teacher.config.licence}"
    facts = {"trained": True, "origin": origin, "licence": licence}
    network = new_network(config.model_copy(update=facts), settings.seed)
    if source:
        network.encoder.load_state_dict(downloaded_encoder(config.encoder))
    batch = partial(
        _batch, clips, settings, config.scheduled_sampling, _RAMP * steps * processes.count
    )
    with checkpoints_for(out, network.config.model_dump_json()) as checkpoints:
        if teacher:
            clips.teacher_heatmaps = write_teacher_heatmaps(
                teacher, config, recordings, checkpoints
            )
        train_stage(
            network, Stage("ego", steps, settings.learning_rate), batch, clip_loss, checkpoints
        )
        if processes.first:
            save_model(out, network)
    return network


def _batch(
    clips: Clips, settings: TrainingSettings, own_most: float, ramp: float, number: int
) -> list[Tensor]:
    rng = np.random.default_rng([settings.seed, number])
    frames, points, *teacher_heatmaps = clips.batch(settings.batch, rng, augment=True)
    taught = rng.random(points.shape[:2]) >= own_most * min(number / ramp, 1)
    return [torch.from_numpy(each) for each in (frames, points, taught, *teacher_heatmaps)]


def write_teacher_heatmaps(
    teacher: EgoWeights, student: EgoConfig, recordings: Sequence[Recording], folder: Path
) -> dict[Path, Path]:
    """For each video, a file of the teacher's (steps, 64, 64) heatmaps, in the student's view.

    The teacher streams each recording once, where training sees it 25 times. Its heatmaps wait on
    disk, so that they take no memory and a run that resumes does not make them again.
    """
    processes = Processes.find()
    stream = paced_runner(deepcopy(teacher.network).to(processes.device))
    jobs = [(each, folder / f"teacher-{number}.npy") for number, each in enumerate(recordings)]
    # Each process starts at its own share, and then finds the rest done.
    first = processes.rank * len(jobs) // processes.count
    for recording, path in progress_bar(
        jobs[first:] + jobs[:first], "teacher", show=processes.first
    ):
        if not path.exists():
            maps = _teacher_heatmaps(stream, teacher.config.view, student, recording)
            with atomic_path(path) as draft:
                np.save(draft, maps)
    return {recording.video: path for recording, path in jobs}


def _teacher_heatmaps(
    stream: PacedRunner, view: View, student: EgoConfig, recording: Recording
) -> Array:
    """One recording's heatmaps. They are zero where the gaze left the teacher's view."""
    (corner, extent), (own_corner, own_extent) = (
        each.area(recording.size) for each in (view, student.view)
    )
    stream.reset()
    maps = []
    for frame in recording.gaze_frames(view, stride=recording.stride(student.interval_s)):
        heatmap, _ = stream(frame.image, frame.time_s)
        seen = np.isnan(frame.point).any() or in_frame((frame.point - corner) / extent)
        moved = reframed(heatmap, (own_corner - corner) / extent, own_extent / extent)
        maps.append((seen * moved / max(moved.max(), 1e-12)).astype(np.float16))
    return np.stack(maps)
