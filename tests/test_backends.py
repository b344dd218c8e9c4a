"""One contract for every backend. Those that cannot run here are skipped, with the reason."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch

from alfa_runtime import Profile
from alfa_runtime.backends import BACKENDS, why_not_here
from alfa_runtime.backends.cuda_driver import Stream, on_gpu
from alfa_runtime.backends.runner import run_stream
from alfa_runtime.common.progress import SILENT
from alfa_runtime.ego.bundle import EgoBundle, earth_movers_distance
from alfa_runtime.face.bundle import LIMITS_DEG, FaceBundle
from alfa_runtime.geometry.angles import error_deg
from alfa_sdk.ego.model import EgoModel
from alfa_sdk.ego.weights import paced_runner
from alfa_sdk.face.export import sample_patches
from alfa_sdk.face.fit.gradient import LABELLED, fit_by_gradient
from alfa_sdk.face.weights import predict
from alfa_sdk.models.runners import CudaGraphRunner, TorchRunner

TORCH = {
    "torch cpu": (TorchRunner, "cpu"),
    "torch cuda": (TorchRunner, "cuda"),
    "torch graph": (CudaGraphRunner, "cuda"),
}
NO_CUDA = None if torch.cuda.is_available() else "this PyTorch sees no GPU"
obstacle = cache(why_not_here)


def need(backend, precision="fp32"):
    if reason := obstacle(backend):
        pytest.skip(f"{backend}: {reason}")
    if (backend, precision) == ("cuda", "int8"):
        pytest.skip("cuda has no int8")


@pytest.fixture(scope="module")
def toy(ego_model):
    return EgoModel.load(ego_model)


@pytest.fixture(scope="module")
def wearer(toy, profile):
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal(0, 0.04, each.shape) for name, each in toy.person().items()}
    return Profile(tensors, toy.hash, profile.report)


@pytest.fixture
def views(gpu_bundle):
    return EgoBundle(gpu_bundle("ego", "fp32")).probes()


@pytest.fixture(params=[*BACKENDS, *TORCH])
def new_step(request, gpu_bundle, ego_model):
    if request.param in BACKENDS:
        need(request.param)
        return lambda: EgoBundle(gpu_bundle("ego", "fp32"), request.param).step()
    kind, device = TORCH[request.param]
    if device == "cuda" and NO_CUDA:
        pytest.skip(f"{request.param}: {NO_CUDA}")
    network = EgoModel.load(ego_model).network.to(device)
    return lambda: kind(network, network.start())


def test_a_stream_gives_the_models_answers(new_step, toy, views):
    expected = run_stream(paced_runner(toy.network).network, views)
    assert earth_movers_distance(run_stream(new_step(), views), expected).max() < 0.001


def test_the_state_stays_until_it_is_advanced(new_step, views):
    step = new_step()
    assert not step.read("history").any()
    for _ in range(3):
        before = step.read("history")
        heatmap, point = step(views[0])
        step(views[1])
        np.testing.assert_array_equal(step.read("history"), before)
        np.testing.assert_allclose(step(views[0])[1], point, atol=1e-5)
        step.advance()
        after = step.read("history")
        np.testing.assert_allclose(after, [*before[1:], heatmap], atol=1e-6)


def test_a_state_goes_from_one_network_to_another(new_step, toy, views):
    first, second = new_step(), new_step()
    run_stream(first, views[:3])
    assert not second.read("history").any()
    for name in toy.network.start():
        second.write(name, first.read(name))
    np.testing.assert_allclose(second(views[3])[0], first(views[3])[0], atol=1e-6)


def test_no_array_is_shared(new_step, views):
    step, history = new_step(), np.full((3, 64, 64), 1 / 4096, np.float32)
    step.write("history", history)
    history[:] = step.read("history")[:] = 0
    heatmap = step(views[0])[0]
    kept = heatmap.copy()
    step(views[1][::-1].copy())
    np.testing.assert_array_equal(heatmap, kept)
    assert step.read("history").all()


def test_it_runs_in_another_thread(new_step, views):
    step = new_step()
    here = step(views[0])[1]
    with ThreadPoolExecutor(1) as pool:
        np.testing.assert_allclose(pool.submit(step, views[0]).result()[1], here, atol=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_face_graph_switches_person_in_place(
    gpu_bundle, personalizer, profile, backend, precision
):
    need(backend, precision)
    bundle = FaceBundle(gpu_bundle("face", precision), backend)
    plain, probes = bundle.gaze()[0], bundle.probes()
    assert np.isfinite(bundle.landmarks()(np.zeros((112, 112, 3), np.uint8))[0]).all()
    for person in (profile, None):
        assert bundle.gaze(person) == (plain, precision)
        expected = predict(personalizer.model.personalised(person), probes)
        assert error_deg(run_stream(plain, probes), expected).mean() < LIMITS_DEG[precision]


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_ego_graph_switches_wearer_in_place(gpu_bundle, toy, wearer, views, backend, precision):
    need(backend, precision)
    bundle = EgoBundle(gpu_bundle("ego", precision), backend)
    assert bundle.parity().passed
    assert bundle.step() is bundle.step(wearer)
    plain, personal = (
        run_stream(paced_runner(toy.personalised(each)).network, views) for each in (None, wearer)
    )
    apart = earth_movers_distance(
        run_stream(bundle.paced_runner(wearer).network, views), personal
    ).mean()
    assert apart < bundle.manifest.parity.limit
    assert apart < earth_movers_distance(plain, personal).mean() / 3


def test_cuda_runs_a_bundle_that_was_made_for_the_cpu(bundle, profile):
    need("cuda")
    assert FaceBundle(bundle, "cuda").gaze(profile)[1] == "fp32"


@pytest.mark.skipif(bool(NO_CUDA), reason=f"fit on a GPU: {NO_CUDA}")
def test_a_fit_on_the_gpu_gives_a_profile_for_the_cpu(personalizer, profile):
    model = personalizer.model
    patches = sample_patches(model.config.normalisation)[1][:5]
    start = predict(model.network, patches)
    labels = 0.8 * start
    fit = fit_by_gradient(model, LABELLED, patches, labels, np.arange(5), start, SILENT)
    fitted = model.personalised(Profile(model.person() | fit.mixings, model.hash, profile.report))
    assert fit.after_deg < fit.before_deg / 2
    assert error_deg(predict(fitted, patches) + fit.offset, labels).mean() == pytest.approx(
        fit.after_deg, abs=0.1
    )


@pytest.mark.skipif(bool(NO_CUDA), reason=f"the driver's calls: {NO_CUDA}")
def test_a_recorded_step_carries_whatever_the_host_holds_at_each_replay():
    with on_gpu():
        stream = Stream()
        first, second = (stream.zeros((3, 500), np.float32) for _ in range(2))

        def there_and_back():
            stream.upload(first)
            stream.copy(first, second)
            stream.download(second)

        stream.wait()
        recorded = stream.record(there_and_back)
        for numbers in np.random.default_rng(0).random((3, 3, 500), np.float32):
            first.host[:] = numbers
            stream.replay(recorded)
            stream.wait()
            np.testing.assert_array_equal(second.host, numbers)
