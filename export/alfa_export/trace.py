"""A torch module as an ONNX graph of fixed shapes."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

OPSET = 20


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back the exporter's and the quantiser's advice, which no user of ours can act on."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def trace(
    module: torch.nn.Module, example: torch.Tensor, input_name: str, output_names: Sequence[str]
) -> onnx.ModelProto:
    """Weights keep the names that they have in `module`."""
    with quietly():
        program = torch.onnx.export(
            module.eval(), (example,), input_names=[input_name], output_names=output_names,
            opset_version=OPSET, dynamo=True, verbose=False,
        )  # fmt: skip
    assert program is not None
    # The exporter's notes hold stack traces, and with them the paths of this machine.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto
