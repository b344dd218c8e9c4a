"""The step unrolled over a clip, and the paper's loss."""

import torch
from torch import Tensor

from alfa_sdk.ego.config import MAP_CELLS
from alfa_sdk.ego.metric import CELLS, SIGMA_CELLS
from alfa_sdk.ego.network.step import EgoNet


def label_maps(points: Tensor) -> Tensor:
    """(..., 2) points to (..., 64, 64) Gaussians that sum to 1. A NaN point gives a flat map."""
    apart = torch.arange(MAP_CELLS, device=points.device) / MAP_CELLS - points[..., None]
    across, down = (-((apart * CELLS / SIGMA_CELLS) ** 2) / 2).nan_to_num().softmax(-1).unbind(-2)
    return down[..., None] * across[..., None, :]


def unroll(
    network: EgoNet, frames: Tensor, labels: Tensor | None = None, taught: Tensor | None = None
) -> Tensor:
    """(batch, steps, size, size, 3) frames to (batch, steps, 64, 64) heatmaps.

    Where the (batch, steps) mask `taught` is set, the history gets the label, not the prediction.
    """
    state = [
        torch.from_numpy(each).to(frames.device).expand(len(frames), *each.shape)
        for each in network.start().values()
    ]
    heatmaps = []
    for step, frame in enumerate(frames.unbind(1)):
        heatmap, _, history, *earlier = network(frame, *state)
        heatmaps.append(heatmap)
        state = [history.detach().clone(), *earlier]
        if labels is not None and taught is not None:
            chosen = taught[:, step]
            state[0][chosen, -1] = labels[chosen, step]
    return torch.stack(heatmaps, 1)


def distillation_targets(points: Tensor, teacher_heatmaps: Tensor) -> Tensor:
    """Mix the label and the teacher's heatmap equally, or take whichever of them exists."""
    sums = teacher_heatmaps.sum((-2, -1), keepdim=True)
    share = torch.where(points[..., :1, None].isnan(), 1.0, 0.5) * (sums > 0)
    return label_maps(points).lerp(teacher_heatmaps / sums.clamp(min=1e-12), share)


def clip_loss(
    network: EgoNet,
    frames: Tensor,
    points: Tensor,
    taught: Tensor,
    teacher_heatmaps: Tensor | None = None,
) -> Tensor:
    """The divergence of each label from its heatmap, as a mean over the steps."""
    labels = (
        label_maps(points)
        if teacher_heatmaps is None
        else distillation_targets(points, teacher_heatmaps)
    )
    heatmaps = unroll(network, frames, labels, taught)
    return (labels.xlogy(labels) - labels * (heatmaps + 1e-12).log()).sum((2, 3)).mean()
