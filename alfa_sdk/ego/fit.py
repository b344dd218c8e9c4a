"""Alfa on the decoder: fits one wearer from a short recording with gaze."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

from alfa_runtime import Profile, Report
from alfa_runtime.common.base import AlfaError
from alfa_runtime.common.progress import Progress
from alfa_sdk.adapter import Adapter, inject, merge, tuned
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.data.ego.clips import Clips
from alfa_sdk.data.ego.recording import Recording
from alfa_sdk.ego.evaluate import score_recordings
from alfa_sdk.ego.network.loss import clip_loss
from alfa_sdk.ego.network.step import EgoNet
from alfa_sdk.ego.weights import EgoWeights, paced_runner
from alfa_sdk.models.weights import mixing_tensors
from alfa_sdk.training.devices import best_device, device_of
from alfa_sdk.training.loop import Objective

STEPS = 80
_LEARNING_RATE = 1e-3
_CLIPS, _CLIP_STEPS = 2, 6
_FITTED_SHARE = 0.75
"""The rest of each recording judges the fit."""
_SHORTEST_S, _LONGEST_S = 4, 600


def fit_wearer(model: EgoWeights, recordings: Sequence[Recording], progress: Progress) -> Profile:
    start, config, device = perf_counter(), model.config, best_device()
    seconds = sum(recording.frames / recording.fps for recording in recordings)
    if not _SHORTEST_S <= seconds <= _LONGEST_S:
        raise AlfaError(
            f"the recording lasts {seconds:.0f} s, and a fit takes {_SHORTEST_S} to "
            f"{_LONGEST_S} s. Give about a minute."
        )
    cuts = [(each, int(_FITTED_SHARE * each.frames)) for each in recordings]
    fitted = [replace(each, spans=(range(cut),)) for each, cut in cuts]
    judged = [replace(each, spans=(range(cut, each.frames),)) for each, cut in cuts]

    def score(network: EgoNet) -> float:
        with network.register_forward_pre_hook(lambda *_: progress.check()):
            return score_recordings(
                paced_runner(network), config.view, judged, progress=progress.bars
            )["f1_sweep"]

    before = score(deepcopy(model.network).to(device))
    clips = Clips(fitted, config.view, config.interval_s, _CLIP_STEPS)
    network = inject(deepcopy(model.factored))
    _learn(network.to(device), clips, progress.part(0.2, 0.8))
    tensors = mixing_tensors(network)
    after = score(merge(network))
    kept = after > before
    report = Report(
        photos=clips.frames,
        dots=clips.tracked,
        kept=kept,
        reason="it passed its checks" if kept else "it did no better where it had not learned",
        measure="On the last quarter, which it did not learn from",
        unit="F1",
        before=before,
        after=after,
        seconds=perf_counter() - start,
    )
    return Profile(
        tensors if kept else model.person(),
        model.hash,
        report,
        model_settings=model.config.settings,
    )


@torch.enable_grad()
def _learn(network: EgoNet, clips: Clips, progress: Progress) -> None:
    """Train the adapters, with scheduled sampling at its final rate, or fully for logits."""
    config = network.config
    own = config.scheduled_sampling if config.history_form == "probabilities" else 1
    adapters, plain = layers_of(network, Adapter), merge(deepcopy(network)).requires_grad_(False)
    objective = Objective(plain, clip_loss)
    optimiser = torch.optim.AdamW(tuned(network).values(), _LEARNING_RATE, fused=True)
    rng = np.random.default_rng(0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    for _ in progress.track(range(STEPS), "fitting", STEPS):
        optimiser.zero_grad()
        batch = *clips.batch(_CLIPS, rng), rng.random((_CLIPS, _CLIP_STEPS)) >= own
        tensors = tuple(torch.from_numpy(each).to(device_of(network)) for each in batch)
        # A clip uses each layer many times, so its weight is worked out once.
        weights = {f"model.{name}.weight": adapter.weight for name, adapter in adapters.items()}
        torch.func.functional_call(objective, weights, tensors).backward()
        optimiser.step()
        schedule.step()
