from copy import deepcopy

import pytest
import torch
from torch import nn

from alfa_sdk.adapter import AlfaConfig, Factored, factor, inject, merge, mixings, multiply_out
from alfa_sdk.adapter.factored import layers_of
from alfa_sdk.adapter.literal import LiteralAlfa
from alfa_sdk.face.networks import GazeNet, Shape, convolutions

SMALL = AlfaConfig(heads=3, rank=2)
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


def tuned(model):
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def disturbed(model):
    """As after some training: no matrix is zero."""
    generator = torch.Generator().manual_seed(1)
    for parameter in tuned(model):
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
    adapted = disturbed(inject(model, SMALL))(inputs)
    torch.testing.assert_close(multiply_out(merge(model))(inputs), adapted)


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
    gram = disturbed(inject(deepcopy(model), SMALL))
    literal = disturbed(inject(deepcopy(model), SMALL, kind=LiteralAlfa))
    assert not torch.allclose(gram(inputs), model(inputs))

    def results(adapted):
        source = inputs.clone().requires_grad_()
        outputs = adapted(source)
        return outputs, *torch.autograd.grad(outputs.sin().sum(), [source, *tuned(adapted)])

    for ours, papers in zip(results(gram), results(literal), strict=True):
        assert papers.abs().max() > 1e-6
        torch.testing.assert_close(ours, papers)


def test_merged_equals_unmerged_and_adds_nothing(case):
    model, inputs = case
    size, up = count(factor(model, 6).parameters()), model[0].up.clone()
    expected = disturbed(inject(model, SMALL))(inputs)
    torch.testing.assert_close(merge(model)(inputs), expected)
    assert count(model.parameters()) == size
    assert torch.equal(model[0].up, up)


def test_adapters_learn_and_the_base_stays(case):
    model, inputs = case
    wanted = 1.3 * factor(model, 6)(inputs).detach()
    base = deepcopy(model[0].state_dict())
    optimiser = torch.optim.Adam(tuned(inject(model)), 3e-3)
    losses = []
    for _ in range(150):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), wanted)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.8 * losses[0]
    torch.testing.assert_close(model[0].layer.state_dict(), base, rtol=0, atol=0)


def test_parameter_counts_are_the_papers():
    network = factor(GazeNet(Shape(lids=False)), 64, convolutions, svd=False)
    assert count(network.parameters()) == 2_309_698
    assert len(layers_of(network, Factored)) == 20
    inject(network)
    assert count(tuned(network.layer3[0].conv1)) == 155_648
    assert count(tuned(network)) == 3_112_960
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
