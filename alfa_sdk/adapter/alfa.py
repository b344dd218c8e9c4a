"""Alfa: attention over a layer's own rank slices, in the Gram form; and its two controls.

The paper's attention touches V_base only through G = V_base V_baseᵀ, which is (d, d) and fixed. The
whole update is then one (d, d) matrix M, with V_adapt = (I + M) V_base. Applying it to U_d instead
means that fitting needs no gradient of the large filter.
"""

from torch import Tensor, nn

from alfa_sdk.adapter.base import Adapter, AdapterConfig


class Mixer(Adapter):
    """A method that learns only M."""

    keeps_factors = True

    def mixing(self) -> Tensor:
        """The (d, d) matrix M for which V_adapt = (I + M) V_base."""
        raise NotImplementedError

    def update(self) -> Tensor:
        return self.layer.up @ self.mixing() @ self.layer.basis

    def forward(self, inputs: Tensor) -> Tensor:
        up = self.layer.up
        return self.layer.project(inputs, self.layer.base(inputs), up + up @ self.mixing())

    def merged(self) -> nn.Module:
        self.layer.mix(self.mixing())
        return self.layer


class Direct(Mixer):
    """A control: M itself is the parameter."""

    def build(self, config: AdapterConfig) -> None:
        self.matrix = self.zeros(self.layer.rank, self.layer.rank)

    def mixing(self) -> Tensor:
        return self.matrix


class NoAttention(Mixer):
    """A control: Alfa, with each head's attention replaced by the identity."""

    learning_rate = 3e-6

    def build(self, config: AdapterConfig) -> None:
        d, heads, rank = self.layer.rank, config.heads, config.rank
        self.out_down = self.normal(config.sigma, heads * rank, heads * d)
        self.out_up = self.zeros(d, heads * rank)

    def mixing(self) -> Tensor:
        return self.out_up @ self.out_down.unflatten(1, (-1, self.layer.rank)).sum(1)


class Alfa(NoAttention):
    learning_rate = 5e-5
    gram: Tensor

    def build(self, config: AdapterConfig) -> None:
        basis = self.layer.basis.detach()
        d, n = basis.shape
        self.register_buffer("gram", basis @ basis.T / n**0.5, persistent=False)
        self.query_down = self.normal(config.sigma, config.heads, config.rank, d)
        self.query_up = self.zeros(config.heads, d, config.rank)
        super().build(config)

    def attention(self) -> Tensor:
        """(heads, d, d); each row sums to 1."""
        return (self.query_up @ (self.query_down @ self.gram)).softmax(-1)

    def mixing(self) -> Tensor:
        return self.out_up @ (self.out_down @ self.attention().flatten(0, 1))


class LiteralAlfa(Alfa):
    """Alfa by the paper's own equations: the reference for tests, and the baseline for speed."""

    def forward(self, inputs: Tensor) -> Tensor:
        basis = self.layer.basis  # (d, n)
        queries = self.query_up @ (self.query_down @ basis)  # eq. 4, (heads, d, n)
        attention = (queries @ basis.T / basis.shape[1] ** 0.5).softmax(-1)  # eq. 5
        stacked = (attention @ basis).flatten(0, 1)  # eqs. 6 and 7, (heads * d, n)
        # Eq. 9. Eq. 13 would add V_base a second time, and double every weight.
        adapted = self.out_up @ (self.out_down @ stacked) + basis
        features = self.layer.narrow(inputs, adapted)
        return self.layer.project(inputs, features, self.layer.up)
