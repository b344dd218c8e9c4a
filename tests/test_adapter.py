from copy import deepcopy

import pytest
import torch
from safetensors.torch import load, save
from torch import nn

from alfa_sdk.adapter import (
    METHODS,
    AdapterConfig,
    Factored,
    adapt,
    factor,
    inject,
    load_tuned,
    merge,
    mixings,
    multiply_out,
    tuned,
)
from alfa_sdk.adapter.alfa import LiteralAlfa
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.adapter.methods import deployed_count
from alfa_sdk.face.network import GazeNet, Shape, convolutions

SMALL = AdapterConfig(heads=3, rank=2)
LAYERS = {
    "linear": (lambda: nn.Linear(20, 12), (5, 7, 20)),
    "no bias": (lambda: nn.Linear(9, 30, bias=False), (5, 9)),
    "conv": (lambda: nn.Conv2d(4, 10, 3, padding=1), (2, 4, 9, 9)),
    "strided": (lambda: nn.Conv2d(4, 10, (3, 5), 2, 2, 2, padding_mode="reflect"), (2, 4, 13, 15)),
    "narrower than the rank": (lambda: nn.Conv2d(3, 5, 1), (2, 3, 4, 4)),
}


@pytest.fixture(params=LAYERS)
def case(request):
    torch.manual_seed(0)
    layer, shape = LAYERS[request.param]
    return nn.Sequential(layer()).double(), torch.randn(shape, dtype=torch.float64)


def disturbed(model):
    """As after some training: no matrix is zero."""
    generator = torch.Generator().manual_seed(1)
    for parameter in tuned(model).values():
        nn.init.normal_(parameter, std=0.7, generator=generator)
    return model


def count(parameters):
    return sum(parameter.numel() for parameter in parameters)


def test_full_rank_factors_lose_nothing(case):
    model, inputs = case
    expected = model(inputs)
    torch.testing.assert_close(factor(model, 100)(inputs), expected)
    torch.testing.assert_close(multiply_out(model)(inputs), expected)


def test_truncation_drops_the_smallest_singular_values(case):
    model, _ = case
    weight = model[0].weight.detach().flatten(1)
    layer = factor(model, 2)[0]
    lost = torch.linalg.svdvals(weight)[2:].norm()
    torch.testing.assert_close((weight - layer.up @ layer.basis).norm(), lost)
    torch.testing.assert_close(layer.up.T @ layer.up, torch.eye(2).double())


def test_identity_before_the_first_step(case):
    model, inputs = case
    expected = factor(model, 6)(inputs)
    assert torch.equal(inject(model)(inputs), expected)


def test_with_the_rest_kept_any_rank_loses_nothing(case):
    model, inputs = case
    expected = model(inputs)
    torch.testing.assert_close(factor(model, 2, keep_rest=True)(inputs), expected)
    adapted = disturbed(inject(model, "alfa", SMALL))(inputs)
    torch.testing.assert_close(merge(model)(inputs), adapted)


def test_the_factors_do_not_depend_on_the_signs_of_the_svd(case, monkeypatch):
    model, _ = case
    expected, svd = factor(deepcopy(model), 3)[0].up, torch.linalg.svd

    def flipped(*arguments):
        left, values, right = svd(*arguments)
        return -left, values, -right

    monkeypatch.setattr(torch.linalg, "svd", flipped)
    assert torch.equal(factor(model, 3)[0].up, expected)


@pytest.mark.parametrize("keep_rest", [False, True])
def test_gram_form_has_the_literal_outputs_and_gradients(case, keep_rest):
    model, inputs = case
    factor(model, 6, keep_rest=keep_rest)
    gram = disturbed(inject(deepcopy(model), "alfa", SMALL))
    literal = disturbed(inject(deepcopy(model), LiteralAlfa, SMALL))
    assert not torch.allclose(gram(inputs), model(inputs))

    def results(adapted):
        source = inputs.clone().requires_grad_()
        outputs = adapted(source)
        return outputs, *torch.autograd.grad(
            outputs.sin().sum(), [source, *tuned(adapted).values()]
        )

    for ours, papers in zip(results(gram), results(literal), strict=True):
        assert papers.abs().max() > 1e-6
        torch.testing.assert_close(ours, papers)


def test_merged_equals_unmerged_and_adds_nothing(case):
    model, inputs = case
    size, up = count(factor(model, 6).parameters()), model[0].up.clone()
    expected = disturbed(inject(model, "alfa", SMALL))(inputs)
    torch.testing.assert_close(merge(model)(inputs), expected)
    assert count(model.parameters()) == size
    assert torch.equal(model[0].up, up)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_starts_as_the_identity_learns_saves_and_merges(case, method):
    model, inputs = case
    before = factor(model, 6)(inputs).detach()
    fresh, base = deepcopy(model), deepcopy(model[0].state_dict())
    torch.testing.assert_close(inject(model, method)(inputs), before)

    wanted = 1.3 * before
    optimiser = torch.optim.Adam(tuned(model).values(), 1e-2)
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.mse_loss(model(inputs), wanted).backward()
        optimiser.step()
    after = model(inputs).detach()
    assert (after - wanted).norm() < 0.85 * (before - wanted).norm()
    torch.testing.assert_close(model[0].layer.state_dict(), base, rtol=0, atol=0)

    load_tuned(inject(fresh, method, seed=1), load(save(tuned(model))))
    torch.testing.assert_close(fresh(inputs), after)
    torch.testing.assert_close(merge(model)(inputs), after)
    assert isinstance(model[0], Factored) == METHODS[method].keeps_factors


def test_the_controls_differ_from_alfa_only_as_they_say(case, monkeypatch):
    model = factor(case[0], 6)
    alfa = disturbed(inject(deepcopy(model), "alfa", SMALL))[0]
    control = inject(model, "no-attention", SMALL)[0]
    load_tuned(control, {"out_up": alfa.out_up, "out_down": alfa.out_down})
    monkeypatch.setattr(alfa, "attention", lambda: torch.eye(len(alfa.gram)).double().tile(3, 1, 1))
    torch.testing.assert_close(control.mixing(), alfa.mixing())


@pytest.mark.parametrize("method", ["alfa", "lora"])
def test_a_stock_transformer_is_adapted_and_comes_back_plain(method):
    """Its attention reads the weight of `out_proj`, and never calls it."""
    torch.manual_seed(0)
    model = nn.TransformerEncoderLayer(16, 2, 24, dropout=0, batch_first=True)
    plain, inputs = deepcopy(model), torch.randn(2, 5, 16)
    adapt(model, ["out_proj", "linear1"], method, SMALL, svd_rank=4)
    torch.testing.assert_close(model(inputs), plain(inputs))
    outputs = disturbed(model)(inputs)
    outputs.sin().sum().backward()
    assert all(each.grad.abs().max() > 0 for each in tuned(model).values())
    with torch.no_grad():
        torch.testing.assert_close(model.eval()(inputs), outputs)
    plain.load_state_dict(merge(model).state_dict())
    torch.testing.assert_close(plain(inputs), outputs)


def test_mistakes_are_named():
    model = nn.ModuleDict({"query": nn.Linear(4, 4)})
    with pytest.raises(ValueError, match=r"called q_proj\. This model has: query"):
        adapt(model, ["q_proj"])
    with pytest.raises(ValueError, match="no method called qlora"):
        adapt(model, ["query"], "qlora")
    with pytest.raises(ValueError, match="other adapters"):
        load_tuned(adapt(model, "query"), {"query.matrix": torch.zeros(4, 4)})


class Standardised(nn.Conv2d):
    def forward(self, inputs):
        weight = self.weight / self.weight.std((1, 2, 3), keepdim=True)
        return nn.functional.conv2d(inputs, weight, self.bias)


class Activated(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs).tanh()


class Padded(nn.Conv2d):
    def forward(self, inputs):
        return super().forward(nn.functional.pad(inputs, (0, 1, 0, 1)))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Standardised(4, 4, 3), "Standardised that does more"),
        (lambda: Activated(4, 4), "Activated that does more"),
        (lambda: nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 4, 3)), "does more"),
        (lambda: nn.utils.spectral_norm(nn.Linear(4, 4)), "does more"),
        (lambda: nn.Conv2d(4, 4, 3, groups=4), "depthwise"),
        (lambda: nn.Conv1d(4, 4, 3), "Conv1d"),
    ],
)
def test_a_target_that_is_not_one_matrix_is_named_and_nothing_changes(make, cause):
    blocks = [nn.ModuleDict({"conv": layer}) for layer in (nn.Conv2d(4, 4, 1), make())]
    model = nn.ModuleList(blocks)
    with pytest.raises(ValueError, match=rf"1\.conv cannot be adapted: .*{cause}"):
        adapt(model, ["conv"])
    assert not layers_of(model, Factored)
    assert list(layers_of(factor(model, 2), Factored)) == ["0.conv"]


def test_a_subclass_that_only_pads_is_adapted():
    model, inputs = nn.Sequential(Padded(4, 6, 3, 2)), torch.randn(2, 4, 8, 8)
    expected = model(inputs)
    torch.testing.assert_close(adapt(model, ["0"], svd_rank=3)(inputs), expected)


def test_what_is_tuned_in_training_mode_is_all_that_changed():
    original = nn.Sequential(nn.Conv2d(4, 6, 3), nn.BatchNorm2d(6))
    model, inputs = adapt(deepcopy(original), ["0"], config=SMALL), 3 + torch.randn(5, 4, 6, 6)
    disturbed(model).train()(inputs)
    loaded = load_tuned(adapt(original, ["0"], config=SMALL), tuned(model))
    torch.testing.assert_close(loaded.eval()(inputs), model.eval()(inputs))
    merge(model).train()(inputs)
    assert model[1].running_mean.any()


def test_the_size_on_the_papers_language_model():
    """LLaDA-8B has 32 blocks, each with three such projections."""
    block = nn.ModuleDict({"q_proj": nn.Linear(4096, 4096, bias=False, device="meta")})
    assert 32 * 3 * count(tuned(adapt(block, ["q_proj"])).values()) == 69_206_016


@pytest.mark.parametrize(
    ("method", "millions", "deployed"),
    [
        ("lora", 0.29, 2.60), ("milora", 0.29, 2.60), ("dora", 0.29, 2.60), ("moslora", 0.29, 2.60),
        ("melora", 0.14, 2.45), ("spectral", 0.29, 2.31), ("flora", 0.07, 2.38),
        ("alfa", 3.11, 2.31), ("no-attention", 2.79, 2.31), ("direct", 0.08, 2.31),
    ],
)  # fmt: skip
def test_each_methods_size_on_resnet_18(method, millions, deployed):
    network = inject(factor(GazeNet(Shape(lids=False)), 64, convolutions, svd=False), method)
    assert round(count(tuned(network).values()) / 1e6, 2) == millions
    assert round(deployed_count(network) / 1e6, 2) == deployed


def test_the_papers_larger_counts_are_of_another_layout():
    """Each side of a k x k filter's update is k times as wide and as deep, and conv1 has none."""
    filters = [each.weight.shape for each in layers_of(GazeNet(), nn.Conv2d).values()][1:]
    lora = sum(8 * k * k * (outputs + inputs) for outputs, inputs, k, _ in filters)
    dora = lora + sum(inputs * k * k for _, inputs, k, _ in filters)
    moslora = lora + sum((8 * k) ** 2 for *_, k in filters)
    counts = [round(each / 1e6, 2) for each in (lora, dora, moslora, lora / 2)]
    assert counts == [0.53, 0.56, 0.54, 0.27]


def test_parameter_counts_are_the_papers():
    network = factor(GazeNet(Shape(lids=False)), 64, convolutions, svd=False)
    assert count(network.parameters()) == 2_309_698
    assert len(layers_of(network, Factored)) == 20
    inject(network)
    assert count(tuned(network.layer3[0].conv1).values()) == 155_648
    assert count(tuned(network).values()) == 3_112_960
    assert count(mixings(network).values()) == 20 * 64 * 64


def test_grouped_and_factored_layers_are_left_alone():
    model = factor(nn.Sequential(nn.Conv2d(4, 4, 3, groups=2), nn.Conv2d(4, 8, 3)), 4)
    assert list(layers_of(factor(model, 2), Factored)) == ["1"]
    assert model[1].rank == 4


def test_inject_needs_bare_factors():
    model = nn.Sequential(nn.Linear(4, 4))
    with pytest.raises(ValueError, match="factor"):
        inject(model)
    with pytest.raises(ValueError, match="merge"):
        inject(inject(factor(model, 2)))


def test_folding_batch_norms_keeps_the_answers():
    torch.manual_seed(0)
    network = factor(GazeNet(), 16, convolutions)
    patches = torch.randint(0, 256, (4, 64, 64, 3))
    network(patches)  # moves the running statistics
    expected = network.eval()(patches)
    torch.testing.assert_close(network.fold_norms()(patches), expected, atol=1e-5, rtol=1e-4)
