"""The rivals of the paper's Table 2: LoRA and DoRA from PEFT, and the rest from their papers."""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from alfa_sdk.adapter.base import Adapter, AdapterConfig


class Lora(Adapter):
    """LoRA (Hu et al., 2022), as PEFT computes it."""

    learning_rate = 2e-4
    use_dora = False

    def build(self, config: AdapterConfig) -> None:
        if not find_spec("peft"):
            raise ValueError("lora and dora need PEFT. Run: pip install peft")
        from peft import LoraConfig, inject_adapter_in_model

        # PEFT takes only dense layers. This one still runs by its factors, as every rival's does.
        dense = self.layer.dense()
        dense.forward = self.layer.forward  # type: ignore[method-assign, assignment]
        settings = LoraConfig(
            r=config.rank, lora_alpha=config.rank, use_dora=self.use_dora, target_modules=["0"]
        )
        holder: Any = inject_adapter_in_model(settings, nn.Sequential(dense))
        self.peft = holder[0]
        # PEFT draws from the global generator, which no seed of ours reaches.
        down = self.peft.lora_A["default"].weight
        down.data.copy_(self.as_lora(*down.flatten(1).shape).view(down.shape))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.peft(inputs)

    def update(self) -> Tensor:
        return self.peft.get_delta_weight("default").flatten(1)


class Dora(Lora):
    """DoRA (Liu et al., 2024), as PEFT computes it."""

    use_dora = True

    def update(self) -> Tensor:
        weight = self.layer.weight.flatten(1)
        turned = weight + super().update()
        sizes = self.peft.lora_magnitude_vector["default"].weight.view(-1, 1)
        return sizes * turned / turned.norm(dim=1, keepdim=True).detach() - weight


class Branch(Adapter):
    """A method that adds a product of two thin matrices, beside the layer."""

    def factors(self) -> tuple[Tensor, Tensor]:
        """(m, r) and (r, n)."""
        raise NotImplementedError

    def update(self) -> Tensor:
        return torch.mm(*self.factors())

    def forward(self, inputs: Tensor) -> Tensor:
        up, down = self.factors()
        return self.layer(inputs) + self.layer.widen(self.layer.narrow(inputs, down), up)


class MiLora(Branch):
    """LoRA that starts as the weakest rank slices, and takes their place (Wang et al., 2025)."""

    first_up: Tensor
    first_down: Tensor

    def build(self, config: AdapterConfig) -> None:
        up, down = self.layer.up[:, -config.rank :], self.layer.basis[-config.rank :]
        balance = (down.norm(dim=1) / up.norm(dim=0)).sqrt().clamp(min=1e-6)
        self.up, self.down = nn.Parameter(up * balance), nn.Parameter(down / balance[:, None])
        self.register_buffer("first_up", self.up.detach().clone(), persistent=False)
        self.register_buffer("first_down", self.down.detach().clone(), persistent=False)

    def factors(self) -> tuple[Tensor, Tensor]:
        return torch.cat([self.up, -self.first_up], 1), torch.cat([self.down, self.first_down])


class MosLora(Branch):
    """LoRA with a square mixer between its two matrices (Wu et al., 2024)."""

    learning_rate = 2e-4

    def build(self, config: AdapterConfig) -> None:
        self.up = self.zeros(len(self.layer.up), config.rank)
        self.mixer = self.as_lora(config.rank, config.rank)
        self.down = self.as_lora(config.rank, self.layer.basis.shape[1])

    def factors(self) -> tuple[Tensor, Tensor]:
        return self.up @ self.mixer, self.down


class MeLora(Branch):
    """Two LoRAs of half the rank, along the diagonal (Ren et al., 2024)."""

    learning_rate = 2e-4

    def build(self, config: AdapterConfig) -> None:
        self.up = self.zeros(len(self.layer.up), -(-config.rank // 2))
        self.down = self.as_lora(self.up.shape[1], self.layer.basis.shape[1])

    def factors(self) -> tuple[Tensor, Tensor]:
        halves = self.up.tensor_split(2, 0), self.down.tensor_split(2, 1)
        return torch.block_diag(*halves[0]), torch.block_diag(*halves[1])


class FLora(Branch):
    """A Tucker core, with a matrix for each axis of the filter (Si et al., 2025)."""

    learning_rate = 1e-3

    def build(self, config: AdapterConfig) -> None:
        _, inputs, *kernel = self.layer.base.weight.shape
        self.up = self.as_lora(len(self.layer.up), config.rank)
        self.core = self.zeros(config.rank, config.rank, *(min(side, 2) for side in kernel))
        sizes = zip(self.core.shape[1:], (inputs, *kernel), strict=True)
        self.axes = nn.ParameterList(self.as_lora(*each) for each in sizes)

    def factors(self) -> tuple[Tensor, Tensor]:
        down: Tensor = self.core
        for axis in self.axes:
            down = down.movedim(1, -1) @ axis
        return self.up, down.flatten(1)


class Spectral(Branch):
    """Adds to the strongest singular vectors: (U + A) S (V + B)ᵀ (Zhang and Pilanci, 2024)."""

    learning_rate = 2e-5
    keeps_factors = True

    def build(self, config: AdapterConfig) -> None:
        self.rank = min(config.rank, self.layer.rank)
        self.left = self.zeros(len(self.layer.up), self.rank)
        self.right = self.zeros(self.rank, self.layer.basis.shape[1])

    def factors(self) -> tuple[Tensor, Tensor]:
        """The change is A S Vᵀ + (U + A) S Bᵀ."""
        up, basis = self.layer.up[:, : self.rank], self.layer.basis[: self.rank]
        moved = basis.norm(dim=1, keepdim=True) * self.right
        return torch.cat([self.left, up + self.left], 1), torch.cat([basis, moved])

    def merged(self) -> nn.Module:
        moved, weight = self.factors()[1][self.rank :], self.layer.base.weight[: self.rank]
        weight += moved.view(weight.shape)
        self.layer.up[:, : self.rank] += self.left
        return self.layer
