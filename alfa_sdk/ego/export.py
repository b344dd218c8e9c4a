"""Prepares an ego model for the exporter."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from pathlib import Path

from torch import nn

from alfa_export.ego import EgoParts, Probe, export_ego
from alfa_export.person import Slot
from alfa_export.products import as_products
from alfa_runtime.arrays import Image
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import Manifest, Precision
from alfa_runtime.profile import Profile, mixing_name
from alfa_runtime.sources import open_source
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.data.ego.simulation import FPS, simulated
from alfa_sdk.ego.model import EgoModel, paced

_PROBES = 12


def export_model(
    model: EgoModel,
    folder: Path,
    profile: Profile | None,
    wanted: list[Precision],
    calibration: PathLike | None,
) -> Manifest:
    config, person = model.config, model.person(profile)
    stream, probes = paced(model.personalised(profile)), []
    for frame in islice(_frames(calibration, config.interval_s), _PROBES):
        view, state = config.view.cut(frame), stream.state
        probes.append(Probe(view, state, stream(view, None)[1]))

    module = as_products(deepcopy(model.network))
    whole = layers_of(model.network, nn.Linear)
    slots = [
        Slot(
            f"{name}.weight", mixing_name(name),
            *(each.detach().numpy() for each in (layer.up, layer.basis, whole[name].weight)),
        )
        for name, layer in layers_of(model.factored, Factored).items()
    ]  # fmt: skip
    facts = {
        "model_hash": model.hash,
        "licence": config.licence,
        "interval_s": config.interval_s,
        "encoder": config.encoder.model_dump(),
    }
    parts = EgoParts(module, slots, person, probes, facts, config.view, config.trained)
    return export_ego(parts, folder, wanted)


def _frames(video: PathLike | None, interval_s: float) -> Iterator[Image]:
    """A step apart: of the user's video or photos, or else of the simulation."""
    if video is None:
        images, fps = (image for image, _ in simulated(seed=[0, 0], size=(320, 240))), float(FPS)
    else:
        source = open_source(video)
        images, fps = (frame.image for frame in source.frames), source.fps
    return islice(images, 0, None, max(round(interval_s * fps), 1))
