"""Prepares an ego model for the exporter."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from itertools import islice
from pathlib import Path

from torch import nn

from alfa_export.ego import EgoParts, Probe, export_ego
from alfa_export.person import Slot
from alfa_export.products import Product, as_products
from alfa_export.rounding import rounded_for
from alfa_runtime.arrays import Array, Image
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import Manifest, Precision
from alfa_runtime.profile import Profile, mixing_name
from alfa_runtime.sources import open_source
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.data.ego.simulation import FPS, simulated
from alfa_sdk.data.renders import Renders
from alfa_sdk.ego.model import EgoModel, paced
from alfa_sdk.ego.network import EgoNet
from alfa_sdk.face.model import ASSETS

_PROBES, _PICTURES = 12, 16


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
        probes.append(Probe(view, state, stream(view, None)[0]))

    module = deepcopy(model.network)
    as_products(module)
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
    views = [] if calibration is None else [probe.view for probe in probes[::2]]
    rounded = partial(_rounded, module, views)
    parts = EgoParts(module, slots, person, rounded, probes, facts, config.view, config.trained)
    return export_ego(parts, folder, wanted)


def _rounded(network: EgoNet, views: list[Image]) -> dict[str, Array]:
    """The encoder's int8 weights, calibrated on rendered pictures and on `views`."""
    pictures, stream = Renders([ASSETS / "portraits.safetensors"]), paced(network)
    views = views + [network.config.view.cut(pictures[n].image) for n in range(_PICTURES)]
    layers = {f"encoder.{n}": each for n, each in layers_of(network.encoder, Product).items()}
    return rounded_for(layers, lambda: [stream(view, None) for view in views])


def _frames(video: PathLike | None, interval_s: float) -> Iterator[Image]:
    """A step apart: of the user's video or photos, or else of the simulation."""
    if video is None:
        images, fps = (image for image, _ in simulated(seed=[0, 0], size=(320, 240))), float(FPS)
    else:
        source = open_source(video)
        images, fps = (frame.image for frame in source.frames), source.fps
    return islice(images, 0, None, max(round(interval_s * fps), 1))
