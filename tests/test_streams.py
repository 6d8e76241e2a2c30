import gzip
import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from support import Uniform

import online_clustering as oc
from online_clustering.reading import mnist


@pytest.mark.parametrize("name", ["WellSepGMM3", "IllSepGMM3", "WellSepGMM4", "mnist"])
def test_a_stream_lies_in_the_unit_box_and_a_horizon_is_a_prefix(name):
    stream = oc.named(name.upper())
    X = stream.sample()
    assert len(X) == 10_000
    assert 0 <= X.min() < X.max() <= 1
    assert np.array_equal(stream.sample(5000), X[:5000])
    assert not np.array_equal(stream.sample(50, seed=1), X[:50])


def test_the_gaussians_have_the_papers_moments():
    means = np.array([(0.43, 0.43), (0.5, 0.5), (0.43, 0.5)])
    X = oc.streams.ill_sep_gmm3().sample(200_000)
    assert X.mean(0) == pytest.approx(means.mean(0), abs=1e-3)
    assert X.var(0) == pytest.approx(means.var(0) + 0.01, rel=0.02)


def test_the_tied_streams_are_symmetric():
    values, counts = np.unique(oc.named("tied-line").sample(30_000), return_counts=True)
    assert values.tolist() == [0, 0.5, 1]
    assert counts == pytest.approx([10_000] * 3, rel=0.03)
    X = oc.named("tied-square").sample(100_000)
    assert X.mean(0) == pytest.approx([0.5, 0.5], abs=3e-3)
    assert np.cov(X.T) == pytest.approx(0.05 * np.eye(2), abs=1e-3)


def test_the_spiral_is_the_same_under_every_seed():
    X = oc.named("spiral").sample(100, seed=1)
    assert X[[0, 99]] == pytest.approx(np.array([[1, 0], [0.6542, -0.7563]]), abs=1e-4)
    assert np.array_equal(X, oc.named("spiral").sample(200, seed=2)[:100])


def test_sorted_mnist_holds_the_shuffles_images_by_digit():
    images, digits = mnist.load(False)
    digit_of = {(image / 255).tobytes(): digit for image, digit in zip(images, digits, strict=True)}
    shuffled, by_digit = (oc.streams.mnist(order).sample(300) for order in ("shuffle", "sorted"))
    assert np.array_equal(by_digit, sorted(shuffled, key=lambda x: digit_of[x.tobytes()]))
    assert digits[:5].tolist() == [7, 2, 1, 0, 4]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server with a made-up training set of two images, and an empty download cache."""
    served = tmp_path / "served"
    served.mkdir()
    files = {
        "train-images-idx3-ubyte": bytes(16) + b"\xff" * 1568,
        "train-labels-idx1-ubyte": bytes(10),
    }
    for name, content in files.items():
        (served / f"{name}.gz").write_bytes(gzip.compress(content))
        monkeypatch.setitem(mnist.MD5, name, hashlib.md5(content).hexdigest())
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(mnist, "MIRROR", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(mnist, "user_cache", lambda: tmp_path / "cache")
    monkeypatch.setattr(mnist, "RETRIES", 0)
    monkeypatch.delenv(mnist.FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    mnist.load.cache_clear()
    yield served
    mnist.load.cache_clear()
    server.shutdown()
    server.server_close()


def first_pixels():
    mnist.load.cache_clear()
    return oc.streams.mnist_70k("given").sample(3)[:, 0].tolist()


def test_a_download_is_cached_and_mended(mirror, tmp_path):
    assert first_pixels() == [1, 1, 0]
    (tmp_path / "cache/mnist/train-images-idx3-ubyte.gz").write_bytes(b"rot")
    (mirror / "train-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(oc.InputError, match=r"damaged or wrong file\. Try again"):
        first_pixels()
    assert first_pixels() == [1, 1, 0]


@pytest.mark.parametrize(
    "harm", [lambda b: b[:-12], lambda b: gzip.compress(b"other"), lambda b: b"<html>"]
)
def test_a_truncated_or_wrong_file_is_refused_and_not_kept(mirror, tmp_path, monkeypatch, harm):
    path = mirror / "train-images-idx3-ubyte.gz"
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(oc.InputError, match="damaged or wrong"):
        first_pixels()
    assert not list(tmp_path.glob("cache/*/*"))
    monkeypatch.setenv(mnist.FOLDER_VARIABLE, str(mirror))
    with pytest.raises(oc.InputError, match="replace it"):
        first_pixels()


def test_a_failed_download_is_tried_again(mirror, monkeypatch):
    failures, serve = iter([503]), SimpleHTTPRequestHandler.do_GET

    def flaky(handler):
        handler.send_error(code) if (code := next(failures, None)) else serve(handler)

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", flaky)
    monkeypatch.setattr(mnist, "RETRIES", 1)
    assert first_pixels() == [1, 1, 0]


def test_without_a_network_it_says_how_to_supply_the_files(mirror, monkeypatch):
    with socket.socket() as deaf:  # bound but not listening, so it refuses
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(mnist, "MIRROR", f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        with pytest.raises(oc.InputError, match=mnist.FOLDER_VARIABLE):
            first_pixels()
        monkeypatch.setenv(mnist.FOLDER_VARIABLE, str(mirror))
        assert first_pixels() == [1, 1, 0]


X, LOSS = oc.streams.well_sep_gmm3().sample(120), oc.KMeansLoss(3)


def test_the_drifting_streams_drift():
    early, _, late = np.split(oc.streams.drift(period=20_000).sample(10_500), [500, 10_000])
    assert late.mean(0) == pytest.approx(1 - early.mean(0), abs=0.03)  # half a turn
    images, known = oc.named("mnist-drift").sample(), oc.named("mnist").sample()
    assert np.sort(images.sum(1)) == pytest.approx(np.sort(known.sum(1)))
    assert images[:100, 14 * 28 + 14].mean() < 0.1 < known[:, 14 * 28 + 14].mean()  # a 0 is hollow


def test_a_users_stream_may_be_a_subclass_or_just_have_the_attributes():
    class Sampled:
        name, box, k, variance_floor = "hers", ([0, 0], [1, 1]), 2, 0.05

        def sample(self, horizon, seed):
            return Uniform().sample(horizon, seed)

    class Drawn:
        box, draw = Uniform.box, Uniform.draw

    results = [
        oc.compare("ftl", s, LOSS, horizon=9, seeds=2) for s in (Uniform(), Sampled, Drawn())
    ]
    assert [result.settings["stream"] for result in results] == ["Uniform", "hers", "Drawn"]
    assert all(result.to_frame().equals(results[0].to_frame()) for result in results)
    assert oc.compare("ftl", Sampled(), oc.MixtureLoss(2), horizon=3).loss.variance_floor == 0.05


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda n, rng: rng.random((n, 3)), "shape"),
        (lambda n, rng: rng.random((n, 2)) + 1, "outside its box"),
        (lambda n, rng: np.full((n, 2), np.nan), "NaN"),
        (lambda n, rng: np.random.default_rng().random((n, 2)), "different points under one seed"),
    ],
)
def test_a_faulty_stream_is_refused(draw, cause):
    with pytest.raises(oc.InputError, match=cause):
        oc.compare("ftl", type("Hers", (Uniform,), {"draw": staticmethod(draw)}), LOSS, horizon=9)
