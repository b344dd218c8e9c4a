import shutil
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
import torch

from alfa_runtime.formats.profile import mixing_name
from alfa_runtime.geometry.normalise import Normalisation
from alfa_sdk.data.augment.examples import rendered_patches
from alfa_sdk.models.weights import with_person
from alfa_sdk.research.explain.page import Attention, explanation, layer_activations
from samples import CALIBRATION, CAMERA, ROOT, SCREEN, TEST

PHOTO, FORMATS = TEST / "03.jpg", ROOT / "tests" / "formats" / "1"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def test_the_page_stands_alone_and_keeps_text_as_text(alfa, profile, tmp_path):
    hostile = "<script>alert(1)</script>"
    report = profile.report.model_copy(update={"left_out": {hostile: "blurred"}})
    replace(profile, report=report, attention={}).save(file := tmp_path / "me&you.alfa")
    out = tmp_path / "page.html"
    assert alfa("explain", PHOTO, "--profile", file, "--camera", CAMERA, "--out", out).status == 0
    page = Page(out.read_text("utf-8"))
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    assert all(
        each.startswith(("data:image/", "#")) for each in page.values("src") + page.values("href")
    )
    for words in hostile, "me&you.alfa", "pictures of your face", "The fit was kept":
        assert words in page.text
    assert page.values("alt").count("Slice 63") == 3
    assert "fitted by a method that has none" in page.text


def test_each_head_of_an_alfa_fit_can_be_picked(personalizer, brief):
    dots = dict(targets=CALIBRATION / "targets.csv", screen=SCREEN, camera=CAMERA)
    fitted = personalizer.fit(CALIBRATION, **dots, method="alfa")
    page = Page(explanation(PHOTO, fitted, layers=["layer3.0.conv1"]))
    assert page.values("type") == ["radio"] * 16


def test_the_top_ten_of_each_head_are_marked(profile):
    weights = np.ones((2, 64))
    weights[0, 20:30], weights[1, 5:15] = 1.01, 1.02
    attention = {"conv1": weights / weights.sum(1, keepdims=True)}
    page = Page(explanation(PHOTO, replace(profile, attention=attention), layers=["conv1"]))
    tiles = [each["class"].split() for tag, each in page.tags if tag == "figure" and each]
    for head, wanted in enumerate([range(20, 30), range(5, 15)]):
        assert [n for n, marks in enumerate(tiles) if f"top{head}" in marks] == list(wanted)
    assert "all but uniform: no weight is more than 1.7% from it" in page.text


def test_distance_from_uniform():
    attention = Attention(np.stack([np.full(64, 1 / 64), np.eye(64)[7]]))
    assert attention.from_uniform == pytest.approx([0, 63 / 64])
    assert attention.top_share == pytest.approx([10 / 64, 1])


def test_a_fit_that_was_rolled_back_says_so(profile):
    zeros = {name: 0 * tensor for name, tensor in profile.tensors.items()}
    report = profile.report.model_copy(update={"kept": False})
    undone = replace(profile, tensors=zeros, attention={}, report=report)
    text = Page(explanation(PHOTO, undone, layers=["layer4.1.conv2"])).text
    assert "no attention, so no head is shown:\nits fit was rolled back" in text
    assert "ΔW is zero" in text


@torch.no_grad()
def test_the_update_is_what_merging_changes(personalizer, profile):
    network, patch = personalizer.model.network, rendered_patches(Normalisation(), range(1), None)
    inside = layer_activations(network, profile.tensors, patch[0])["conv1"]
    pixels = network.standardised(torch.from_numpy(patch))
    change = with_person(network, profile.tensors).conv1(pixels) - network.conv1(pixels)
    assert np.abs(profile.tensors[mixing_name("conv1")]).max() > 0
    np.testing.assert_allclose(inside.update, change[0].norm(dim=0), atol=1e-4)
    layer = network.conv1
    alone = (layer.up[:, 5, None] * layer.basis[5]).view(-1, 3, 7, 7)
    wanted = torch.conv2d(pixels, alone, stride=2, padding=3)[0].norm(dim=0)
    np.testing.assert_allclose(inside.slices[5], wanted, atol=1e-4)


def test_mistakes_are_refused(alfa, profile, profile_file, wall, tmp_path):
    photo, out = shutil.copy(PHOTO, tmp_path / "me.html"), tmp_path / "page.html"

    def explain(*options, photo=photo, profile=profile_file, out=out):
        return alfa("explain", photo, "--profile", profile, "--out", out, *options)

    assert explain(out=photo).refused("would replace it")
    assert photo.read_bytes() == PHOTO.read_bytes()
    assert explain(profile=FORMATS / "ego.alfa").refused("is an ego profile")
    assert explain("--model", FORMATS / "ego.safetensors").refused("is an ego model")
    assert explain("--model", FORMATS / "face.safetensors").refused("another model")
    assert explain("--layer", "layer9").refused("no layer layer9")
    cv2.imwrite(str(tmp_path / "wall.png"), wall)
    assert explain(photo=tmp_path / "wall.png").refused("no face found")
    replace(profile, attention={"conv1": np.ones((2, 3))}).save(tmp_path / "odd.alfa")
    assert explain(profile=tmp_path / "odd.alfa").refused("damaged")
    assert not out.exists()
