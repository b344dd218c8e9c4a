"""Exports an ego model as a bundle."""

import math
import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from pathlib import Path

import numpy as np
from torch import nn

from alfa_export.bundle import describe_graph, export_bundle
from alfa_export.graph import CpuForm, Form, GpuForm
from alfa_export.person import AdaptedWeight
from alfa_export.precision import ExportedGraph, Plan, first_that_passes
from alfa_export.quantize.products import Product, as_products
from alfa_runtime.backends.runner import Precision, run_stream
from alfa_runtime.common.base import Array, Image, PathLike
from alfa_runtime.ego.bundle import earth_movers_distance
from alfa_runtime.ego.pace import PacedRunner
from alfa_runtime.formats.manifest import EgoManifest, Manifest, Parity
from alfa_runtime.formats.profile import Profile, mixing_name
from alfa_runtime.sources import open_source
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import layers_of, with_mixing_buffers
from alfa_sdk.data.ego.simulation import FPS, simulated
from alfa_sdk.data.portraits import Renders
from alfa_sdk.ego.network.step import EgoNet
from alfa_sdk.ego.weights import EgoWeights, paced_runner

LIMITS: dict[Precision, float] = {"int8": 0.01, "fp16": 0.003, "fp32": 0.001}
"""How far, on average, a graph's heatmap may be from its model's, in fractions of the frame."""

_UNTRAINED_LIMIT = 2.0
"""Any finite heatmap is within this."""
_UNITS = {
    "frame": "BGR from 0 to 255",
    "heatmap": "probability; cell (r, c) is the point (c / 64, r / 64)",
    "point": "x and y, as fractions of the view from its top left",
}
_PROBES, _STORED, _PICTURES = 12, 4, 16
_OWN = 6
"""The most of the user's pictures that int8 is calibrated on."""
_HALF = re.compile(
    r"encoder\.embed|taps\.\d+|fuse\.0|layers\.\d+\.(own|cross|up|down)|head\.stages"
)

Arrays = dict[str, Array]


def export_model(
    model: EgoWeights,
    folder: Path,
    profile: Profile | None,
    plan: Plan,
    calibration: PathLike | None,
) -> Manifest:
    config, person = model.config, model.person(profile)

    def views(video: PathLike | None, count: int) -> list[Image]:
        return [config.view.cut(each) for each in islice(_frames(video, config.interval_s), count)]

    # Each probe starts from the torch model's own state, so that errors do not add up.
    stream, probes = paced_runner(model.personalised(profile)), views(calibration, _PROBES)
    states, expected = zip(*((stream.state, stream(view, None)[0]) for view in probes), strict=True)
    renders = Renders.packaged()
    pictures = [] if calibration is None else probes[:: math.ceil(len(probes) / _OWN)]
    pictures += [config.view.cut(renders[number].image) for number in range(_PICTURES)]

    carried = {name: f"next_{name}" for name in stream.start}
    inputs = {"frame": probes[0], **stream.start}
    outputs = {"heatmap": expected[0], "point": np.zeros(2, np.float32)}
    outputs |= {carried[name]: value for name, value in stream.start.items()}
    form_for = _for_gpu if plan.for_gpu else _for_cpu
    form = form_for(model, inputs, list(outputs), person, np.stack(pictures))
    # A GPU is checked on these when the bundle opens. They are simulated, and never the user's.
    stored, stored_heatmaps = np.stack(views(None, _STORED)), {}

    def build(precision: Precision) -> ExportedGraph:
        graph = form.graph(precision).SerializeToString()
        exported, heatmaps = PacedRunner(form.cpu_runner(graph, carried), carried, 1), []
        stored_heatmaps[precision] = run_stream(exported.network, stored)
        for view, state in zip(probes, states, strict=True):
            exported.reset(state)
            heatmaps.append(exported(view, None)[0])
        distances = earth_movers_distance(np.stack(heatmaps), np.stack(expected))
        limit = LIMITS[precision] if config.trained else _UNTRAINED_LIMIT
        return ExportedGraph(precision, graph, Parity.of(distances, "frame", limit))

    chosen = first_that_passes(map(build, plan.precisions))
    others = {"heatmaps.bin": stored_heatmaps[chosen.precision].astype("<f4").tobytes()}
    return export_bundle(
        folder, EgoManifest, chosen, person, stored, _UNITS, others,
        kind="ego", model_hash=model.hash, licence=config.licence,
        gaze=describe_graph(chosen.file, chosen.precision, form.inputs, outputs, _UNITS, carried),
        heatmaps="heatmaps.bin", trained=config.trained, view=config.view,
        interval_s=config.interval_s, model=config.model_dump(),
    )  # fmt: skip


def fp16_layers(network: EgoNet) -> list[list[str]]:
    """The products take fp16. The norms, the sums between layers and the map do not, nor the
    encoder's attention, whose logits are reported to overflow in DINOv3."""
    outer = [name for name, _ in network.named_modules() if _HALF.fullmatch(name)]
    return [[name] for name in (*_products(network), *outer)]


def _products(network: EgoNet) -> list[str]:
    return [f"encoder.{name}" for name in layers_of(network.encoder, nn.Linear)]


def _for_gpu(
    model: EgoWeights, inputs: Arrays, outputs: list[str], person: Arrays, views: Array
) -> Form:
    """Only the encoder takes int8: no wearer changes it, so none outgrows its ranges. Its layers
    that follow a GELU do not, since a few of their inputs are too large for one scale."""
    network = with_mixing_buffers(deepcopy(model.factored))
    integer = [name for name in _products(network) if not name.endswith(".down")]
    return GpuForm(network, inputs, outputs, person, views, fp16_layers(network), integer)


def _for_cpu(
    model: EgoWeights, inputs: Arrays, outputs: list[str], person: Arrays, views: Array
) -> Form:
    network = deepcopy(model.network)
    as_products(network)
    whole = layers_of(model.network, nn.Linear)
    adapted = [
        AdaptedWeight(
            f"{name}.weight", mixing_name(name),
            *(each.detach().numpy() for each in (layer.up, layer.basis, whole[name].weight)),
        )
        for name, layer in layers_of(model.factored, Factored).items()
    ]  # fmt: skip
    encoder = [f"encoder.{name}" for name in layers_of(network.encoder, Product)]
    return CpuForm(network, inputs, outputs, person, views, adapted, gptq_layers=encoder)


def _frames(video: PathLike | None, interval_s: float) -> Iterator[Image]:
    """Frames one interval apart, from the user's video or photos, or else the simulation."""
    if video is None:
        images = (image for image, _ in simulated(seed=[0, 0], size=(320, 240)))
        return islice(images, 0, None, max(round(interval_s * FPS), 1))
    source = open_source(video)
    step = round(interval_s * source.fps)
    # Few frames are taken closer together, so that they are all used.
    step = min(step, source.length // _PROBES) if source.length else step
    return (frame.image for frame in islice(source.frames, 0, None, max(step, 1)))
