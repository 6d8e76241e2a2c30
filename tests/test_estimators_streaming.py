"""One row at a time, interrupts, and what a pickle holds."""

import copy
import pickle
import pickletools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import online_clustering as oc
from online_clustering.files import PACKAGE

X = oc.streams.drift(500).sample(700)  # ordered, so that every kind of work falls due
ESTIMATORS = [
    oc.OnlineKMeans(3, random_state=0),
    oc.OnlineKMeans(3, memory=20, random_state=0),
    oc.OnlineKMeans(3, memory=70, half_life=40, random_state=0),
    oc.OnlineGaussianMixture(3, memory=30, random_state=0),
    oc.OnlineGaussianMixture(3, covariance_type="full", memory=30, half_life=90, random_state=0),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)


def outcome(model):
    points = pd.DataFrame(X, columns=getattr(model, "feature_names_in_", None))
    return model.n_samples_seen_, model.score(points), model.predict(points).tolist()


@each_estimator
def test_rows_as_dicts_or_arrays_give_the_model_of_one_pass(estimator):
    model = clone(estimator)
    assert model.predict_one({"b": 1, "a": 2}) == 0
    for t, (a, b) in enumerate(X):
        row = [{"b": a, "a": b}, {"a": b, "b": a}, X[t], [a, b], pd.Series({"a": b, "b": a})][t % 5]
        model.learn_one(row)
        label = model.predict_one(row)  # reading must change nothing
    whole = clone(estimator).fit(X)
    assert outcome(model) == outcome(whole)
    assert (type(label), label) == (int, whole.predict(X)[-1])
    assert model.feature_names_in_.tolist() == ["b", "a"]


@pytest.mark.parametrize("names", [[1, 0], [400, 450]])
def test_a_frames_columns_are_the_keys_even_if_they_are_numbers(names):
    frame = pd.DataFrame(X[:99] + np.array([0, 100]), columns=names)
    model = oc.OnlineKMeans(3).fit(frame)
    assert list(map(model.predict_one, frame.to_dict("records"))) == model.labels_.tolist()


@pytest.mark.parametrize(
    ("learnt", "given"),
    [([1, 0], [0, 1]), ([0, 1], [1, 0]), ([4, 5], [5, 4]), ([4, 5], [4, 6]), (["a", 1], [1, "a"])],
)
@pytest.mark.parametrize("make", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
def test_a_frame_with_other_columns_is_refused_whatever_their_type(make, learnt, given):
    model = make(2)
    for row in X[:9]:
        model.learn_one(dict(zip(learnt, row, strict=True)))
    frame = pd.DataFrame(X[:9], columns=given)
    for method in model.predict, model.partial_fit, model.score:
        with pytest.raises((oc.InputError, TypeError), match=r"has learnt|string names"):
            method(frame)
    assert model.n_samples_seen_ == 9


def test_a_frame_with_the_learnt_columns_or_without_names_is_taken():
    model = oc.OnlineKMeans(3).fit(frame := pd.DataFrame(X, columns=[5, 4]))
    for rows in frame, pd.DataFrame(X), X:
        assert np.array_equal(model.predict(rows), model.labels_)
    assert np.array_equal(model.fit(X).predict(frame), model.labels_)


@each_estimator
def test_serving_from_a_second_thread_changes_nothing(estimator):
    model, interval = clone(estimator).fit(X[:5]), sys.getswitchinterval()

    def learn():
        for row in X[5:]:
            model.learn_one(row)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(1) as pool:
            learning, snapshots = pool.submit(learn), []
            for i in count():
                model.predict_one(X[0]), model.score(X[:3]), model.centers
                if i % 20 == 0:
                    snapshots.append(pickle.dumps(model))
                if learning.done():
                    break
            learning.result()
    finally:
        sys.setswitchinterval(interval)
    whole = outcome(clone(estimator).fit(X))
    assert outcome(model) == whole
    twin = pickle.loads(snapshots[len(snapshots) // 2])
    for row in X[twin.n_samples_seen_ :]:
        twin.learn_one(row)
    assert outcome(twin) == whole


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers that send signals")
def test_ctrl_c_leaves_no_lock_held():
    model = oc.OnlineKMeans(3, memory=20).fit(X)
    model.learn_one(X[0]), model.predict_one(X[0])  # Compiling is not what this test interrupts.
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(1e-5, 1e-3, 300):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                for row in cycle(X):
                    model.learn_one(row), model.predict_one(row), model.n_samples_seen_
            except (KeyboardInterrupt, SystemError):  # numba may wrap the first in the second.
                pass
    finally:
        signal.signal(signal.SIGALRM, handler)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(model._lock.acquire, blocking=False).result()


@pytest.mark.parametrize("protocol", [0, 5])
def test_every_copy_has_a_lock_of_its_own(protocol):
    for model in oc.OnlineKMeans(2), oc.OnlineKMeans(2).fit(X[:9]):
        loaded = pickle.loads(pickle.dumps(model, protocol))
        for twin in loaded, copy.copy(model), copy.deepcopy(model), clone(model):
            assert twin._lock is not model._lock
            twin.learn_one(X[0])


@pytest.mark.parametrize("make", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"x": 1}, "lacks the key 'y'"),
        ({"x": 1, "z": 1}, "lacks the key 'y'"),
        ({"x": 1, "y": 1, "z": 1}, "unknown key 'z'"),
        ({"x": 1, "y": np.nan}, "nan for 'y'"),
        ({"x": None, "y": 1}, "None for 'x'"),
        ({"x": "1", "y": 1}, "'1' for 'x'"),
        ({"x": 1, "y": 1e200}, "for 'y', not a number within"),
        ({"x": 1, "y": 10**400}, "for 'y', not a number within"),
        ([1, np.inf], "inf for 'y'"),
        (np.ma.masked_equal([1, -9999], -9999), "None for 'y'"),
        ([1, 2, 3], r"shape \(2,\), not \(3,\)"),
        ([[1, 2]], r"shape \(2,\), not \(1, 2\)"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(make, row, cause):
    model = make(2).fit(pd.DataFrame(X[:9], columns=["x", "y"]))
    before = pickle.dumps(model)
    for method in model.learn_one, model.predict_one:
        with pytest.raises(oc.InputError, match=cause):
            method(row)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("row", [{}, {"x": np.nan}])
def test_a_bad_first_row_leaves_it_unfitted(row):
    model = oc.OnlineKMeans(2)
    with pytest.raises(oc.InputError, match=r"empty|nan"):
        model.learn_one(row)
    assert vars(model) == vars(oc.OnlineKMeans(2))


def interrupted(work, line):
    """Presses Ctrl-C at that line of ours, counted as they run. Returns whether it did."""
    lines = count(1)

    def trace(frame, event, _):
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename.startswith(str(PACKAGE)) else None

    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@each_estimator
def test_after_any_interrupts_going_on_gives_the_model_of_an_unbroken_pass(estimator):
    rng = np.random.default_rng(0)
    weights = rng.integers(3, size=len(X))  # rows without weight count as seen too
    whole, model = clone(estimator).fit(X, sample_weight=weights), clone(estimator)
    stops = 0
    while (seen := getattr(model, "n_samples_seen_", 0)) < len(X):
        line = int(10 ** rng.uniform(0, 3.1))
        stops += interrupted(partial(model.partial_fit, X[seen:], None, weights[seen:]), line)
        if stops % 10 == 0:
            model = pickle.loads(pickle.dumps(model))
    assert stops > 100
    assert outcome(model) == outcome(whole)


def test_an_interrupted_fit_leaves_the_old_model_or_the_start_of_the_new():
    old = oc.OnlineKMeans(2, random_state=0).fit(np.eye(5))
    widths = set()
    for line in range(1, 600, 7):
        model = copy.copy(old)
        assert interrupted(partial(model.fit, X), line)
        widths.add(model.n_features_in_)
        assert model.cluster_centers_.shape == (2, model.n_features_in_)
    assert widths == {2, 5}


@each_estimator
def test_a_pickle_names_no_class_of_ours_but_the_estimator(estimator):
    saved = pickle.dumps(clone(estimator).fit(X), protocol=2)
    names = {name for code, name, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
    ours = {name for name in names if not name.startswith(("numpy", "_codecs", "__builtin__"))}
    assert ours == {f"online_clustering.estimators {type(estimator).__name__}"}


def test_a_pickle_with_a_sketch_resumes_exactly():
    rng = np.random.default_rng(0)
    W = rng.normal(size=(5, 200))[rng.integers(5, size=500)] + 0.2 * rng.normal(size=(500, 200))
    model = oc.OnlineKMeans(4, random_state=0).fit(W[:300])
    assert model.__getstate__()["_run"]["search"]["is_sketched"]
    twin = pickle.loads(pickle.dumps(model))
    assert twin.partial_fit(W[300:]).score(W) == model.partial_fit(W[300:]).score(W)


def test_a_format_from_the_future_is_refused():
    state = oc.OnlineKMeans(2).fit(X[:9]).__getstate__()
    state["_run"] = {"version": 99}
    with pytest.raises(oc.InputError, match=r"saved in format 99.*upgrade"):
        oc.OnlineKMeans().__setstate__(state)


@pytest.mark.parametrize(
    "change",
    [{"n_components": 5}, {"covariance_type": "full"}, {"variance_floor": 1}, {"memory": 50}],
    ids=str,
)
def test_a_changed_parameter_needs_a_new_fit(change):
    model = oc.OnlineGaussianMixture(3).fit(X[:9]).set_params(**change)
    for learn, rows in (model.partial_fit, X), (model.learn_one, X[0]):
        with pytest.raises(oc.InputError, match="changed from"):
            learn(rows)
    assert model.fit(X[:9]).partial_fit(X[9:20]).n_samples_seen_ == 20


def test_masked_values_are_refused_on_every_way_in():
    masked = np.ma.masked_equal([[0, 0], [0, 1], [10, 0], [10, 1], [-9999, 1]], -9999)
    model = oc.OnlineKMeans(2).fit(X[:9])
    for way in model.fit, model.partial_fit, model.predict, oc.Centres, oc.Centres(X).loss:
        with pytest.raises(oc.InputError, match="masked"):
            way(masked)


@each_estimator
@pytest.mark.parametrize("rows", [X[:300], (4 * X[:300]).round()], ids=["drift", "ties"])
def test_predict_one_gives_what_predict_does_after_every_row(estimator, rows):
    model, probes = clone(estimator), np.unique((8 * X).round() / 2, axis=0)[::3]
    for t, row in enumerate(rows):
        model.learn_one(row)
        points = np.vstack([rows[max(t - 3, 0) : t + 3], probes if t < 9 else probes[:0]])
        assert list(map(model.predict_one, points)) == model.predict(points).tolist()


@pytest.mark.parametrize("make", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
def test_labels_hold_from_the_first_rows_on(make):
    """The two clusters share their first column, by which an order would keep changing."""
    rng = np.random.default_rng(0)
    truth = np.arange(60) % 2
    rows = np.c_[np.zeros(60), 100 * truth] + rng.normal(size=(60, 2))
    model = make(2, random_state=0).fit(rows[:8])
    first = model.predict(rows).tolist()
    for row in rows[8:]:
        model.learn_one(row)
        assert model.predict(rows).tolist() == first
