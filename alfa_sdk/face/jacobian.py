"""The gaze network's forward and backward pass as one ONNX graph, from which a fit is solved.

It is written node by node. Tracing the backward pass would add seconds to every export and fit.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from alfa_export.nodes import GraphWriter
from alfa_runtime.common.base import Array
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.adapter import Factored
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.face.network import BIN_ANGLES, LEAST_VARIANCE, Block, GazeNet

Backward = Callable[[str], str]
"""From the gradient of a step's output to that of its input. The batch is pitch, then yaw."""
Step = tuple[str, Backward]


def jacobian_graph(
    network: GazeNet, view: Normalisation, scales: Mapping[str, Tensor] | None = None
) -> onnx.ModelProto:
    """A graph from a patch to its angles, and their Jacobian by every layer's M, at M = 0.

    `scales` changes no output. Those layers store each row of V_base divided by its scale, so that
    they can share the weights of a graph that does.
    """
    return _Writer(network, view, scales or {}).model()


class _Writer:
    def __init__(self, network: GazeNet, view: Normalisation, scales: Mapping[str, Tensor]) -> None:
        layers = layers_of(network, Factored)
        self._scales = {layers[name]: scale for name, scale in scales.items()}
        patch = np.zeros((1, view.height, view.width, 3), np.uint8)
        self._network, self._graph = network, GraphWriter({"patch": patch})
        self._rows: dict[Factored, str] = {}

    def model(self) -> onnx.ModelProto:
        network, op = self._network, self._graph
        blocks = [each for each in network.modules() if isinstance(each, Block)]
        steps = [self._layer(network.conv1), self._relu, self._pool, *map(self._block, blocks)]
        features, backward = _chain(steps, self._standardised("patch"))
        pooled = op("ReduceMean", features, [2, 3], keepdims=0)
        angles, gradient = self._head(pooled)
        area = np.prod(op.shape(features)[2:], dtype=np.float32)
        layers = layers_of(network, Factored).values()
        backward(op("Div", op("Unsqueeze", gradient, [2, 3]), area))

        rows = op("Concat", *(self._rows[layer] for layer in layers), axis=1)
        return op.model({"angles": angles, "jacobian": op("Unsqueeze", rows, [0])})

    def _standardised(self, patch: str) -> str:
        op = self._graph
        pixels = op("Transpose", op("Cast", patch, to=onnx.TensorProto.FLOAT), perm=[0, 3, 1, 2])
        if self._network.shape.imagenet_pixels:
            mean, deviation = _array(self._network.get_buffer("imagenet"))
            return op("Div", op("Sub", pixels, mean), deviation)
        centred = op("Sub", pixels, op("ReduceMean", pixels, [2, 3]))
        variance = op("ReduceMean", op("Mul", centred, centred), [1, 2, 3])
        return op("Div", centred, op("Sqrt", op("Add", variance, np.float32(LEAST_VARIANCE))))

    def _head(self, pooled: str) -> tuple[str, str]:
        """The (1, 2) angles, and their (2, channels) gradient."""
        op, head = self._graph, self._network.fc
        outputs, weight = self._linear(head, pooled), _array(head.weight)
        if not self._network.shape.binned:
            return outputs, op("Identity", weight)
        chances, bins = op("Softmax", op("Reshape", outputs, [2, 1, -1])), _array(BIN_ANGLES)
        angles = op("ReduceSum", op("Mul", chances, bins), [2])
        slopes = op("Mul", chances, op("Sub", bins, angles))
        gradient = op("MatMul", slopes, weight.reshape(2, len(bins), -1))
        return op("Reshape", angles, [1, 2]), op("Squeeze", gradient, [1])

    def _linear(self, layer: nn.Linear, inputs: str) -> str:
        return self._graph("Gemm", inputs, _array(layer.weight), _array(layer.bias), transB=1)

    def _block(self, block: Block) -> Callable[[str], Step]:
        first, *later = map(self._layer, block.convolutions)
        steps = [first, *(step for layer in later for step in (self._relu, layer))]
        shortcut = [self._layer(layer) for layer in block.downsample[:1]]

        def forward(inputs: str) -> Step:
            outputs, backward = self._sum(_chain(steps, inputs), _chain(shortcut, inputs))
            outputs, through_relu = self._relu(outputs)
            return outputs, lambda gradient: backward(through_relu(gradient))

        return forward

    def _layer(self, layer: nn.Module) -> Callable[[str], Step]:
        """U V_base. Its backward pass also writes the Jacobian's columns for this layer's M."""
        assert isinstance(layer, Factored)
        op, rank, scale = self._graph, layer.rank, self._scales.get(layer, torch.ones(layer.rank))
        base, scale_row = _array(layer.base.weight / scale[:, None, None, None]), _array(scale)
        up = op("Mul", _array(layer.up), scale_row)

        def forward(inputs: str) -> Step:
            features, through_base = self._convolution(layer.base, base, inputs)
            outputs = op("Conv", features, op("Unsqueeze", up, [2, 3]), _array(layer.bias))

            def backward(gradient: str) -> str:
                narrow = op("Conv", gradient, op("Unsqueeze", op("Transpose", up), [2, 3]))
                flat = op("Transpose", op("Reshape", features, [rank, -1]))
                rows = op("MatMul", op("Reshape", narrow, [2, rank, -1]), flat)  # (2, d, d)
                self._rows[layer] = op("Flatten", op("Mul", rows, scale_row / scale_row[:, None]))
                return through_base(narrow)

            step = outputs, backward
            if layer.rest is None:
                return step
            return self._sum(step, self._convolution(layer.rest, _array(layer.rest.weight), inputs))

        return forward

    def _convolution(self, like: nn.Module, weight: Array, inputs: str) -> Step:
        assert isinstance(like, nn.Conv2d)
        op, stored = self._graph, self._graph.constant(weight)
        layout = {"strides": like.stride, "pads": 2 * like.padding}

        def backward(gradient: str) -> str:
            size = op.shape(inputs)[2:]
            # A stride may pass over the input's last rows and columns.
            unseen = (size + 2 * np.array(like.padding) - like.kernel_size) % like.stride
            return op("ConvTranspose", gradient, stored, output_padding=unseen.tolist(), **layout)

        return op("Conv", inputs, stored, **layout), backward

    def _relu(self, inputs: str) -> Step:
        op = self._graph
        outputs = op("Relu", inputs)
        return outputs, lambda gradient: op("Mul", gradient, op("Sign", outputs))

    def _pool(self, inputs: str) -> Step:
        op, pool = self._graph, self._network.maxpool
        layout = {"kernel_shape": [pool.kernel_size] * 2, "strides": [pool.stride] * 2}
        outputs, places = op.several("MaxPool", 2, inputs, pads=[pool.padding] * 4, **layout)

        def backward(gradient: str) -> str:
            shape = op.shape(inputs)[1:]
            zeros = op("ConstantOfShape", [2, math.prod(shape)])
            both = op("Expand", op("Flatten", places), [2, 1])
            # The windows overlap, so one input may be the largest of several.
            sums = op(
                "ScatterElements", zeros, both, op("Flatten", gradient), axis=1, reduction="add"
            )
            return op("Reshape", sums, [2, *shape])

        return outputs, backward

    def _sum(self, first: Step, second: Step) -> Step:
        """Of two steps from one input."""
        op = self._graph
        return op("Add", first[0], second[0]), lambda g: op("Add", first[1](g), second[1](g))


def _chain(steps: list[Callable[[str], Step]], inputs: str) -> Step:
    backwards = []
    for step in steps:
        inputs, backward = step(inputs)
        backwards.append(backward)

    def through_all(gradient: str) -> str:
        for backward in reversed(backwards):
            gradient = backward(gradient)
        return gradient

    return inputs, through_all


def _array(tensor: Tensor | None) -> Array:
    assert tensor is not None
    return tensor.detach().cpu().numpy()
