import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from alfa_export.quantize.cpu import gptq_weights
from alfa_export.quantize.products import Product, as_products
from alfa_runtime import AlfaError, EgoGaze
from alfa_sdk import Personalizer
from alfa_sdk.ego.config import configured
from alfa_sdk.ego.network.loss import clip_loss, label_maps, unroll
from alfa_sdk.ego.network.step import centre, marked, pixel_window, token_window
from alfa_sdk.ego.weights import new_network, paced_runner, save_model

PAPER = ("history_as=tokens", "template_source=pixels", "frame_in_queries=false")
ABLATIONS = {
    "fast": (),
    "paper": PAPER,
    "per frame": (*PAPER, "history=0", "template_source=none"),
    "no history": (*PAPER, "history=0"),
    "long history": (*PAPER, "history=5"),
    "scales": (*PAPER, "template_scales=[0.15,0.25,1]"),
    "frames": (*PAPER, "history=1", "template_frames=3"),
    "token frames": ("template_frames=2", "template_scales=[0.25,0.35]"),
    "mark": (*PAPER, "template_source=mark"),
    "no embeddings": (*PAPER, "temporal_embedding=false", "type_embedding=false"),
    "one layer": (*PAPER, "layers=1"),
}


def lively(settings):
    """A random toy whose maps are far from flat, so that every input shows in them."""
    network = new_network(configured("toy", settings=settings))
    with torch.no_grad():
        network.head.out.weight *= 400
        if network.mark is not None:
            network.mark += 1
    return network


@pytest.fixture
def frames():
    generator = torch.Generator().manual_seed(0)
    coarse = torch.randint(0, 256, (2, 5, 8, 8, 3), dtype=torch.uint8, generator=generator)
    return coarse.repeat_interleave(8, 2).repeat_interleave(8, 3)


def test_the_paper_preset_has_the_papers_size():
    network = new_network(configured("paper", "dinov3"))
    count = sum(parameter.numel() for parameter in network.parameters())
    assert count == pytest.approx(32_303_873, rel=0.001)


@pytest.mark.parametrize("name", ABLATIONS)
@torch.no_grad()
def test_streaming_equals_the_clip_and_the_future_changes_nothing(name, frames):
    network = lively(ABLATIONS[name])
    clip = unroll(network, frames)
    stream = paced_runner(network)
    streamed = np.stack([stream(frame.numpy(), None)[0] for frame in frames[1]])
    np.testing.assert_allclose(streamed, clip[1], rtol=2e-3)

    frames[:, 3] = 255 - frames[:, 3]
    changed = unroll(network, frames)
    assert torch.equal(changed[:, :3], clip[:, :3])
    assert not torch.equal(changed[:, 3], clip[:, 3])
    assert torch.equal(changed[:, 4], clip[:, 4]) == (name == "per frame")


@pytest.mark.parametrize("name", ABLATIONS)
def test_every_parameter_learns(name, frames):
    network, points = lively(ABLATIONS[name]), torch.full((2, 5, 2), 0.3)
    points[0, 1] = torch.nan
    clip_loss(network, frames, points, torch.ones(2, 5, dtype=torch.bool)).backward()
    assert all(each.grad.isfinite().all() for each in network.parameters())


@pytest.mark.parametrize("name", ["paper", "per frame", "token frames"])
@torch.no_grad()
def test_the_bundle_equals_the_clip(name, frames, tmp_path, caplog):
    network = lively(ABLATIONS[name])
    save_model(tmp_path / "model", network)
    Personalizer(tmp_path / "model").export(tmp_path / "bundle", precision="fp32")
    assert "model is untrained" in caplog.text
    stream = EgoGaze(tmp_path / "bundle")
    assert "bundle is untrained" in caplog.text
    streamed = [stream(frame.numpy(), step / 3).heatmap for step, frame in enumerate(frames[0])]
    np.testing.assert_allclose(streamed, unroll(network, frames)[0], rtol=2e-3)


@torch.no_grad()
def test_a_label_reaches_only_later_steps_and_only_when_taught(frames):
    network, taught = lively(()), torch.zeros(2, 5, dtype=torch.bool)
    taught[0, 2] = True
    free = unroll(network, frames)
    forced = unroll(network, frames, label_maps(torch.full((2, 5, 2), 0.2)), taught)
    same = (forced == free).flatten(2).all(2)
    assert same.tolist() == [[True, True, True, False, False], [True] * 5]


def test_a_label_is_centred_on_its_point_or_flat():
    maps = label_maps(torch.tensor([(0.3, 0.71), (torch.nan, torch.nan)]))
    np.testing.assert_allclose(centre(maps[0] ** 2, 64), (0.3, 0.71), atol=1e-4)
    np.testing.assert_allclose(maps[1], 1 / 64**2)


@pytest.mark.parametrize("point", [(0.5, 0.5), (0, 0.97), (0.93, 0.1)])
def test_the_pixel_window_is_a_crop_with_mirrored_edges(point):
    image = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    left, top = (round(share * 63) - 11 + 32 for share in point)
    crop = functional.pad(image, [32] * 4, "reflect")[..., top : top + 22, left : left + 22]
    expected = functional.interpolate(crop, 64, mode="bilinear")
    torch.testing.assert_close(pixel_window(image, torch.tensor([point]), 0.35), expected)


def test_token_windows_and_marks_are_around_their_point():
    places = (torch.cartesian_prod(torch.arange(8), torch.arange(8)).flip(1)[None] + 0.5) / 8
    point = torch.tensor([(0.3, 0.6)])
    torch.testing.assert_close(token_window(places, point, 0.25), point + 0.25 * (places - 0.5))
    cover = marked(point, 0.25, 8)
    torch.testing.assert_close((cover * places).sum(1) / cover.sum(), point)


def test_layers_as_products_give_the_same_answers():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, 1, 1), nn.ConvTranspose2d(4, 5, 4, 2, 1), nn.Linear(12, 2)
    )
    inputs = torch.randn(2, 3, 6, 6)
    expected = model(inputs)
    as_products(model)
    torch.testing.assert_close(model(inputs), expected)


@torch.no_grad()
def test_fitted_rounding_beats_plain_rounding_on_other_inputs():
    torch.manual_seed(0)
    layer, mixing = Product(torch.randn(16, 48), None), torch.randn(6, 48)
    seen, unseen = torch.randn(2, 200, 6) @ mixing + 0.1 * torch.randn(2, 200, 48)
    tensors = gptq_weights({"a": layer}, lambda: layer(seen))
    scale, fitted = (torch.from_numpy(tensors[f"a.weight_{n}"]) for n in ("scale", "quantized"))
    ours, plain = (
        (unseen @ (whole * scale) - layer(unseen)).norm()
        for whole in (fitted, (layer.weight / scale).round())
    )
    assert ours < 0.6 * plain


@pytest.mark.parametrize("setting", ["histroy=1", "history=-1", "history", "heads=7"])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(AlfaError, match="--set is not valid"):
        configured("paper", settings=[setting])
