"""A torch module as an ONNX graph of fixed shapes."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import optimize_ir

from alfa_export.nodes import OPSET

_ADVISERS = None, "torch.onnx._internal.exporter._registration"
_ADVICE = "Please consider", "torchvision is not installed"
_TORCH_WARNING = r"`isinstance\(treespec, LeafSpec\)` is deprecated"


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the exporter's and the quantiser's advice, which our users cannot act on.

    Each is picked by its text, so that an app's own warnings, on any thread, still show.
    """
    warnings.filterwarnings("ignore", _TORCH_WARNING, FutureWarning)

    def wanted(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith(_ADVICE)

    with ExitStack() as stack:
        for logger in map(logging.getLogger, _ADVISERS):
            logger.addFilter(wanted)
            stack.callback(logger.removeFilter, wanted)
        # The quantiser would give the root a handler, and the app's basicConfig would do nothing.
        if not logging.root.handlers and (usual := logging.lastResort):
            logging.root.addHandler(usual)
            stack.callback(logging.root.removeHandler, usual)
        yield


def trace(
    module: torch.nn.Module, examples: Mapping[str, torch.Tensor], output_names: Sequence[str]
) -> onnx.ModelProto:
    """Export a module on `examples` of its named inputs. Weights keep their names."""
    with quietly():
        program = torch.onnx.export(
            module.eval(), tuple(examples.values()), input_names=list(examples),
            output_names=output_names, opset_version=OPSET, dynamo=True, verbose=False,
            optimize=False,
        )  # fmt: skip
        assert program is not None
        # Only small constants are folded, so that no weight vanishes into one.
        optimize_ir(program.model, input_size_limit=256)
    # The exporter's notes hold stack traces, and with them the paths of this machine.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto
