"""Exports a face model, with its landmark network, as a bundle."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from alfa_export.bundle import describe_graph, export_bundle
from alfa_export.graph import CpuForm, Form, GpuForm
from alfa_export.hooks import largest_channels
from alfa_export.nodes import share_weights
from alfa_export.person import AdaptedWeight
from alfa_export.precision import ExportedGraph, Plan, first_that_passes
from alfa_export.quantize.cpu import quantize_static
from alfa_runtime.backends.onnx_runner import OnnxRunner
from alfa_runtime.backends.runner import Graph, Precision, run_stream
from alfa_runtime.common.base import Array
from alfa_runtime.face.bundle import FEATURES, LIMITS_DEG, landmark_parity
from alfa_runtime.formats.manifest import FaceManifest, Manifest, Parity
from alfa_runtime.formats.profile import CORRECTION, READOUT, Profile, mixing_name
from alfa_runtime.geometry.angles import error_deg
from alfa_runtime.geometry.head import MEAN_FACE_MM
from alfa_runtime.geometry.normalise import Normalisation
from alfa_runtime.sources.labelled import Photos
from alfa_sdk.adapter import Factored, multiply_out
from alfa_sdk.adapter.factored import layers_of, with_mixing_buffers
from alfa_sdk.data.augment.examples import landmark_example, rendered_patches
from alfa_sdk.data.embedded import LandmarkVersion, landmark_graph
from alfa_sdk.data.patches import patches_in
from alfa_sdk.data.portraits import Renders
from alfa_sdk.face.jacobian import jacobian_graph
from alfa_sdk.face.network import GazeNet, ResNet
from alfa_sdk.face.weights import Corrected, FaceWeights, predict

Scales = Mapping[str, Tensor]

_PROBES = 16
_DEGRADED_PIXELS = 120_000
_UNITS = {
    "patch": "BGR from 0 to 255",
    "crop": "BGR from 0 to 255",
    "angles": "pitch and yaw in the virtual camera's axes, radians",
    "closure": "how far a blink has gone, from 0 to 1",
    "landmarks": "x and y in the crop's pixels",
    "flags": "logits: a face is there; its eyes are shut; if there is a third, they are covered",
    CORRECTION: "C in y + C [y, 1]",
    READOUT: "R in y + R features",
    FEATURES: "the network's stages, pooled, from which a readout is learned",
    "jacobian": "the angles' derivatives by every M, in the order of the person's tensors",
}


class _Deployed(Corrected):
    def forward(self, patches: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return self.outputs(patches)


def _outputs(model: FaceWeights) -> list[str]:
    return ["angles", *["closure"] * model.config.shape.lids, FEATURES]


def sample_patches(view: Normalisation) -> tuple[Array, Array]:
    """Rendered patches to calibrate on, clean and degraded; and other people's, to probe with."""
    # A large patch holds more values to calibrate on, and takes longer.
    generators = [np.random.default_rng(0)] * min(5, _DEGRADED_PIXELS // (view.width * view.height))
    samples = rendered_patches(view, range(_PROBES, len(Renders.packaged())), None, *generators)
    probes = rendered_patches(view, range(_PROBES), None)
    return samples, np.concatenate([probes, probes[:, :, ::-1]])


def export_model(
    model: FaceWeights,
    folder: Path,
    profile: Profile | None,
    plan: Plan,
    calibration: Photos | None,
) -> Manifest:
    person, view = model.person(profile), model.config.normalisation
    samples, probes = sample_patches(view)
    if calibration is not None:
        samples = np.concatenate([patches_in(calibration, view), samples])
    scales = {} if plan.for_gpu else _feature_ranges(model, person, samples)
    form = (_for_gpu if plan.for_gpu else partial(_for_cpu, scales))(model, person, samples)
    expected = predict(model.personalised(profile), probes)

    @cache
    def build(precision: Precision) -> ExportedGraph:
        graph = form.graph(precision).SerializeToString()
        errors = error_deg(run_stream(form.cpu_runner(graph), probes), expected)
        return ExportedGraph(precision, graph, Parity.of(errors, "deg", LIMITS_DEG[precision]))

    # The fp32 graph is always kept: it is the reference when the profile is switched.
    exact = first_that_passes([build("fp32")])
    chosen = first_that_passes(map(build, plan.precisions))
    in_int8 = chosen.precision == "int8" and not plan.for_gpu
    landmarks, landmark_content = _export_landmarks(model.config.landmarks, in_int8)
    jacobian, jacobian_content = _export_jacobian(model, scales, exact, probes[0])
    examples = {"angles": expected[0], "closure": expected[0, :1], FEATURES: person[READOUT][0]}
    outputs = {name: examples[name] for name in form.outputs}
    others = {exact.file: exact.content, landmarks.file: landmark_content}
    others[jacobian.file] = jacobian_content
    return export_bundle(
        folder, FaceManifest, chosen, person, probes, _UNITS, others,
        kind="face", model_hash=model.hash, licence=model.config.licence,
        gaze=describe_graph(chosen.file, chosen.precision, form.inputs, outputs, _UNITS),
        gaze_fp32=describe_graph(exact.file, exact.precision, form.inputs, outputs, _UNITS),
        landmarks=landmarks, mean_face_mm=MEAN_FACE_MM.tolist(), normalisation=view,
        jacobian=jacobian, setup=profile.setup if profile else None,
    )  # fmt: skip


def _export_jacobian(
    model: FaceWeights, scales: Scales, exact: ExportedGraph, patch: Array
) -> tuple[Graph, bytes]:
    """The graph that a fit runs. It reads its weights from the fp32 graph's file."""
    graph = jacobian_graph(model.network, model.view, scales)
    share_weights(graph, exact.file, exact.content)
    content = graph.SerializeToString()
    found = OnnxRunner(content, {exact.file: exact.content})(patch)
    outputs = dict(zip(("angles", "jacobian"), found, strict=True))
    return describe_graph("jacobian.onnx", "fp32", {"patch": patch}, outputs, _UNITS), content


def _export_landmarks(version: LandmarkVersion, in_int8: bool) -> tuple[Graph, bytes]:
    """The landmark graph, in int8 if it passes. Half the faces calibrate it; half check it."""
    content, renders, rng = landmark_graph(version), Renders.packaged(), np.random.default_rng(0)
    portraits = (renders[number] for number in range(len(renders)))
    crops = np.array([[landmark_example(p, how)[0] for how in (None, rng)] for p in portraits])
    (first, rest), exact = np.array_split(crops, 2), OnnxRunner(content)
    precision: Precision = "fp32"
    if in_int8:
        graph = quantize_static(onnx.load_from_string(content), np.concatenate(first), 1)
        if landmark_parity(
            OnnxRunner(small := graph.SerializeToString()), exact, rest[:, 0]
        ).passed:
            precision, content = "int8", small
    inputs = {"crop": crops[0, 0]}
    outputs = dict(zip(("landmarks", "flags"), exact(crops[0, 0]), strict=True))
    return describe_graph("landmarks.onnx", precision, inputs, outputs, _UNITS), content


def fp16_layers(network: ResNet) -> list[list[str]]:
    """The layers that take fp16: the convolutions, but not the input's scaling or the head."""
    return [["conv1", *network.stages]]


def _for_gpu(model: FaceWeights, person: dict[str, Array], patches: Array) -> Form:
    """The GPU form. Only the large filters take int8, except the first and the last."""
    network = with_mixing_buffers(deepcopy(model.network))
    large = ".rest" if model.config.dense else ".base"
    filters = [name for name, _ in network.named_modules() if name.endswith(large)]
    return GpuForm(
        module=_Deployed(network, person),
        examples={"patch": patches[0]},
        outputs=_outputs(model),
        person={n if n in (CORRECTION, READOUT) else f"network.{n}": t for n, t in person.items()},
        pictures=patches,
        fp16_layers=[[f"network.{name}" for name in run] for run in fp16_layers(network)],
        int8_layers=[f"network.{name}" for name in filters[1:-1]],
    )


@torch.no_grad()
def _feature_ranges(model: FaceWeights, person: dict[str, Array], patches: Array) -> Scales:
    """The range of each of the d channels between the factors, in the layers that keep them."""
    network = _with_person_in_up(model, person)
    bases = {n: layer.base for n, layer in layers_of(network, Factored).items() if layer.is_smaller}
    ranges = largest_channels([*bases.values()], partial(predict, network, patches), of_input=False)
    return {name: ranges[base].clamp(min=1e-4) for name, base in bases.items()}


@torch.no_grad()
def _with_person_in_up(model: FaceWeights, person: dict[str, Array]) -> GazeNet:
    network = deepcopy(model.network)
    for name, layer in layers_of(network, Factored).items():
        layer.up.add_(layer.up @ torch.from_numpy(person[mixing_name(name)]))
    return network


@torch.no_grad()
def _for_cpu(scales: Scales, model: FaceWeights, person: dict[str, Array], patches: Array) -> Form:
    """The person's network in its fastest form, and the weights that depend on them.

    The person goes on the small side of each layer, and a layer whose factors save nothing is
    multiplied out. In the others, the d channels between the factors are scaled to one range: like
    singular values they differ manyfold, and int8 gives them all the same step.
    """
    network = _with_person_in_up(model, person)
    layers = layers_of(network, Factored)
    adapted = []
    for name, base in layers_of(model.network, Factored).items():
        weight, right = f"network.{name}.weight", base.basis
        whole = None if base.rest is None else base.dense().weight.flatten(1).numpy()
        if base.is_smaller:
            layer, scale = layers[name], scales[name]
            layer.base.weight /= scale[:, None, None, None]
            outer = nn.Conv2d(layer.rank, len(layer.up), 1)
            outer.weight, outer.bias = nn.Parameter((layer.up * scale)[..., None, None]), layer.bias
            network.set_submodule(name, nn.Sequential(layer.base, outer))
            weight, right = f"network.{name}.1.weight", scale.diag()
        adapted.append(
            AdaptedWeight(weight, mixing_name(name), base.up.numpy(), right.numpy(), whole)
        )
    module = _Deployed(multiply_out(network), person)
    # The whole last block stays fp32, since its activations grow with the angle.
    inputs = {"patch": patches[0]}
    return CpuForm(module, inputs, _outputs(model), person, patches, adapted, fp32_tail=4)
