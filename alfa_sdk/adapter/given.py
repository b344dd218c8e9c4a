"""Factored layers whose M is a buffer, for a graph that is handed it with each call."""

from torch import Tensor, nn

from alfa_sdk.adapter.factored import Factored, layers_of


class Given(nn.Module):
    mixing: Tensor

    def __init__(self, layer: Factored) -> None:
        super().__init__()
        self.layer = layer
        self.register_buffer("mixing", layer.up.new_zeros(layer.rank, layer.rank))

    def forward(self, inputs: Tensor) -> Tensor:
        layer, features = self.layer, self.layer.base(inputs)
        up = layer.up + layer.up @ self.mixing.to(features.dtype)
        if isinstance(layer.base, nn.Linear):
            return layer.project(inputs, features, up)
        # A product, because runtimes tune a convolution only for weights that are constant.
        outputs = nn.functional.linear(features.movedim(1, 3), up, layer.bias).movedim(3, 1)
        return outputs if layer.rest is None else outputs + layer.rest(inputs)


def with_given_mixings[Model: nn.Module](model: Model) -> Model:
    """In place. Each layer's M is then the buffer `<layer>.mixing`."""
    for name, layer in layers_of(model, Factored).items():
        model.set_submodule(name, Given(layer))
    return model
