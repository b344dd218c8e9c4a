"""Prepares an ego model for the exporter."""

import math
import re
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from onnx import ModelProto
from torch import nn

from alfa_export.ego import EgoParts, Probe, carried_as, export_ego
from alfa_export.forms import ForCpu, ForGpu, Form
from alfa_export.person import Slot
from alfa_export.precision import Plan
from alfa_export.products import Product, as_products
from alfa_export.quantise import quantise_dynamic
from alfa_export.rounding import rounded_for
from alfa_runtime.arrays import Array, Image
from alfa_runtime.backends.network import first_outputs
from alfa_runtime.files import PathLike
from alfa_runtime.manifest import Manifest
from alfa_runtime.profile import Profile, mixing_name
from alfa_runtime.sources import open_source
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.adapter.given import with_given_mixings
from alfa_sdk.data.ego.simulation import FPS, simulated
from alfa_sdk.data.renders import Renders
from alfa_sdk.ego.model import EgoModel, paced
from alfa_sdk.ego.network import EgoNet

_PROBES, _STORED, _PICTURES = 12, 4, 16
_OWN = 6
"""The most of the user's pictures that int8 is calibrated on."""
_HALF = re.compile(
    r"encoder\.embed|taps\.\d+|fuse\.0|layers\.\d+\.(own|cross|up|down)|head\.stages"
)

Arrays = dict[str, Array]


def export_model(
    model: EgoModel, folder: Path, profile: Profile | None, plan: Plan, calibration: PathLike | None
) -> Manifest:
    config, person = model.config, model.person(profile)

    def views(video: PathLike | None, count: int) -> list[Image]:
        return [config.view.cut(each) for each in islice(_frames(video, config.interval_s), count)]

    stream, probes = paced(model.personalised(profile)), []
    for view in views(calibration, _PROBES):
        state = stream.state
        probes.append(Probe(view, state, stream(view, None)[0]))
    pictures = Renders.packaged()
    usual = (
        []
        if calibration is None
        else [probe.view for probe in probes[:: math.ceil(len(probes) / _OWN)]]
    )
    usual += [config.view.cut(pictures[number].image) for number in range(_PICTURES)]

    inputs = {"frame": probes[0].view, **stream.start}
    outputs = ["heatmap", "point", *carried_as(stream.start).values()]
    form = (_for_gpu if plan.for_gpu else _for_cpu)(model, inputs, outputs, person, usual)
    facts = {
        "model_hash": model.hash,
        "licence": config.licence,
        "interval_s": config.interval_s,
        "model": config.model_dump(),
    }
    stored = np.stack(views(None, _STORED))
    parts = EgoParts(form, person, probes, stored, facts, config.view, config.trained)
    return export_ego(parts, folder, plan.precisions)


def half_layers(network: EgoNet) -> list[list[str]]:
    """The products take fp16. The norms, the sums between layers and the map do not, nor the
    encoder's attention, whose logits are reported to overflow in DINOv3."""
    outer = [name for name, _ in network.named_modules() if _HALF.fullmatch(name)]
    return [[name] for name in (*_products(network), *outer)]


def _products(network: EgoNet) -> list[str]:
    return [f"encoder.{name}" for name in layers_of(network.encoder, nn.Linear)]


def _for_gpu(
    model: EgoModel, inputs: Arrays, outputs: list[str], person: Arrays, views: list[Image]
) -> Form:
    """Only the encoder takes int8: no wearer changes it, so none outgrows its ranges. Its layers
    that follow a GELU do not, since a few of their inputs are too large for one scale."""
    network, calibrate = with_given_mixings(deepcopy(model.factored)), partial(_stream, views=views)
    integer = [name for name in _products(network) if not name.endswith(".down")]
    return ForGpu(network, inputs, outputs, person, half_layers(network), integer, calibrate)


def _for_cpu(
    model: EgoModel, inputs: Arrays, outputs: list[str], person: Arrays, views: list[Image]
) -> Form:
    network = deepcopy(model.network)
    as_products(network)
    whole = layers_of(model.network, nn.Linear)
    slots = [
        Slot(
            f"{name}.weight", mixing_name(name),
            *(each.detach().numpy() for each in (layer.up, layer.basis, whole[name].weight)),
        )
        for name, layer in layers_of(model.factored, Factored).items()
    ]  # fmt: skip

    def quantise(graph: ModelProto) -> ModelProto:
        layers = {f"encoder.{n}": each for n, each in layers_of(network.encoder, Product).items()}
        return quantise_dynamic(graph, rounded_for(layers, partial(_stream, network, views)))

    return ForCpu(network, inputs, outputs, person, slots, quantise)


def _stream(network: nn.Module, views: list[Image]) -> Array:
    assert isinstance(network, EgoNet)
    return first_outputs(paced(network).network, np.stack(views))


def _frames(video: PathLike | None, interval_s: float) -> Iterator[Image]:
    """A step apart: of the user's video or photos, or else of the simulation."""
    if video is None:
        images = (image for image, _ in simulated(seed=[0, 0], size=(320, 240)))
        return islice(images, 0, None, max(round(interval_s * FPS), 1))
    source = open_source(video)
    step = round(interval_s * source.fps)
    # Few frames are taken closer together, so that they are all used.
    step = min(step, source.length // _PROBES) if source.length else step
    return (frame.image for frame in islice(source.frames, 0, None, max(step, 1)))
