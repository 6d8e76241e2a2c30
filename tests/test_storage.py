"""Saving and loading: nothing is lost, whatever the names and whenever a save dies."""

import errno
import itertools
import json
import multiprocessing
import os
import signal
import socket
import sys
import time
from functools import partial
from hashlib import sha256
from pathlib import Path
from unittest.mock import Mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import online_clustering as oc
from online_clustering import notebook
from online_clustering.cli import main
from online_clustering.files import folder_name, shipped, write_whole
from online_clustering.regret.inputs import configuration
from online_clustering.results import storage

SAVED = Path(__file__).parent / "saved"
CHANGES = {f"os.{name}" for name in ("mkdir", "rename", "remove", "rmdir", "chmod", "utime")}
forks = pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux only")


def test_a_result_loads_back_equal(result, other, tmp_path):
    for number, each in enumerate([result, other, other.thinned()]):
        loaded = oc.Result.load(each.save(tmp_path / "deep" / str(number)))
        assert loaded == each
        assert loaded.summary(timing=True).equals(each.summary(timing=True))
    assert result != other


def test_format_1_still_opens():
    old = oc.Result.load(SAVED / "format-1")
    assert old.learners == ["FTL", "=macqueen"]
    assert old.settings["loss"] == {"name": "kmeans", "k": 2}
    assert old.to_frame().query("learner == 'FTL' and seed == 0").regret.tolist() == [
        0,
        1,
        81.5,
        82,
    ]
    assert len(oc.plot_regret(old).lines) == 2
    assert "FTL" in old.to_latex() + old._repr_html_() + repr(old)
    plt.close()


def test_saved_learners_are_described_as_todays_are():
    """Or `merge` would take an old run and a new one for those of two learners."""
    manifests = [*SAVED.rglob("manifest.json"), *shipped("data").rglob("manifest.json")]
    loaded = [storage.load(path.parent)[0]["learners"] for path in manifests]
    described = {text for learners in loaded for text in learners.values()} - {"the user's own"}
    assert described > {"FTL()", "GridMWUA(rate='fixed')", "StepwiseEM(decay=0.8)"}
    # These played otherwise then, so `merge` must tell them from today's.
    described -= {"River(tuned=False)", "River(tuned=True)", "MiniBatch(batch_size=16)"}
    names = {name: getattr(oc, name) for name in oc.__all__}
    learners = {text: eval(text, names) for text in described}
    assert {text: configuration(learner) for text, learner in learners.items()} == {
        text: text for text in described
    }


@pytest.mark.parametrize("name", ["manifest.json", "regret.csv", "own_loss.csv"])
@pytest.mark.parametrize("harm", ["delete", "cut", "edit"])
def test_damage_is_named(other, tmp_path, name, harm):
    path = other.save(tmp_path) / name
    if harm == "delete":
        path.unlink()
    else:
        text = path.read_bytes()
        path.write_bytes(text[:-20] if harm == "cut" else text.replace(b"30", b"31"))
    with pytest.raises(oc.InputError, match=name):
        oc.Result.load(tmp_path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(oc.InputError, match=r"newer.*upgrade"):
        oc.Result.load(tmp_path)


def test_saving_keeps_the_earlier_result_and_the_users_files(result, other, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for each in result, result, other:
        each.save(tmp_path)
    assert oc.Result.load(tmp_path) == other
    assert [oc.Result.load(path) for path in (tmp_path / "earlier").iterdir()] == [result]
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["regret.csv", "manifest.json"])
def test_saving_refuses_to_overwrite_a_users_file(other, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for target in tmp_path, tmp_path / name:
        with pytest.raises(oc.InputError, match=name):
            other.save(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def store(result, folder, *pictures):
    storage.save(folder, result.settings, result.runs, dict.fromkeys(pictures, b"picture"))


def kept(folder):
    """Every result in `folder`, the oldest first. Each must have all its files, and no others."""
    places = [*sorted(folder.glob("earlier/*"), key=lambda path: int(path.name)), folder]
    for place in places:
        listed = json.loads((place / "manifest.json").read_text())["files"]
        files = set(os.listdir(place)) - {"manifest.json", "earlier"}
        assert {name: sha256((place / name).read_bytes()).hexdigest() for name in files} == listed
    return [oc.Result.load(place) for place in places]


def is_killed(save, step):
    """Runs `save` in a process that gets SIGKILL at its change to the disk number `step`."""
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def kill(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in CHANGES) and next(steps) == step:
                if writes and arguments[1] == "w":
                    Path(arguments[0]).write_bytes(b"cut sho")
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(kill)
            save()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.fixture(scope="module")
def small():
    return [oc.compare("macqueen", [0, n], oc.KMeansLoss(1)) for n in range(1, 7)]


@forks
@pytest.mark.parametrize("has_result", [False, True])
def test_a_kill_at_any_file_operation_loses_nothing(small, tmp_path, has_result):
    old, dying, new = small[:3]
    before = [old] * has_result
    for step in itertools.count():
        folder = tmp_path / str(step)
        if has_result:
            store(old, folder, "old.png")
        killed = is_killed(partial(store, dying, folder, "new.png"), step)
        if has_result:
            assert oc.Result.load(folder) in (old, dying)
        store(new, folder, "new.png")
        assert kept(folder) in ([*before, new], [*before, dying, new])
        if not killed:
            break
    assert step >= 10
    assert kept(folder) == [*before, dying, new]


def test_a_file_put_in_the_way_of_an_unfinished_save_is_kept(small, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            store(small[0], tmp_path, "plot.png")
    (tmp_path / "plot.png").write_text("mine")
    with pytest.raises(oc.InputError, match=r"plot\.png"):
        small[1].save(tmp_path)
    assert (tmp_path / "plot.png").read_text() == "mine"


def all_at_once(save, things):
    context = multiprocessing.get_context("fork")
    start = context.Barrier(len(things))
    savers = [context.Process(target=lambda t=t: (start.wait(), save(t))) for t in things]
    for saver in savers:
        saver.start()
    for saver in savers:
        saver.join()
    assert [saver.exitcode for saver in savers] == [0] * len(things)


@forks
@pytest.mark.parametrize("attempt", range(2))
def test_simultaneous_saves_keep_every_result(small, tmp_path, attempt):
    def save(result):
        assert oc.Result.load(result.save(tmp_path / "new")) in small

    all_at_once(save, small)
    assert sorted(map(small.index, kept(tmp_path / "new"))) == list(range(len(small)))


@forks
def test_simultaneous_saves_keep_every_study(small, tmp_path, monkeypatch):
    def slowly(path, content):  # so that the saves overlap, unless they take turns
        time.sleep(0.1)
        write_whole(path, content)

    monkeypatch.setattr("online_clustering.results.study.write_whole", slowly)
    studies = [oc.Study(a=a, b=b) for a, b in itertools.pairwise(small)]

    def save(study):
        assert oc.Study.load(study.save(tmp_path)) in studies

    all_at_once(save, studies)
    found = [oc.Study.load(path) for path in tmp_path.glob("study*.json")]
    assert sorted(map(studies.index, found)) == list(range(len(studies)))


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_saving_needs_no_flock(small, tmp_path, monkeypatch, code):
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", Mock(side_effect=OSError(code, "")))
    monkeypatch.setattr(storage, "PATIENCE", 1)
    (tmp_path / ".result.lock").touch()  # as earlier releases left it
    assert oc.Result.load(small[0].save(tmp_path)) == small[0]
    assert oc.Study.load(oc.Study(a=small[1]).save(tmp_path)) == {"a": small[1]}


def test_an_empty_lock_is_a_killed_saves_unless_it_is_signed_in_time(small, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "PATIENCE", 0.05)
    monkeypatch.setattr(storage, "GRACE", 0.05)
    (lock := tmp_path / storage.LOCK).touch()
    assert oc.Result.load(small[0].save(tmp_path)) == small[0]
    lock.touch()
    signature = f"{os.getpid()}\n{socket.gethostname()}\n"
    monkeypatch.setattr(storage, "time", Mock(sleep=lambda _: lock.write_text(signature)))
    with pytest.raises(oc.InputError, match="another save"):
        small[1].save(tmp_path)


def test_a_save_that_waits_too_long_names_the_lock(small, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "PATIENCE", 0.01)
    with storage.taking_turns(tmp_path):
        for thing in small[0], oc.Study(a=small[0]):
            with pytest.raises(oc.InputError, match=r"another save.*delete .*\.save\.lock"):
                thing.save(tmp_path)


def test_numpy_labels_load_back_as_numbers(small, tmp_path):
    study = oc.Study(zip([np.int64(3), np.float32(0.5), np.True_, "7"], small, strict=False))
    assert repr(list(oc.Study.load(study.save(tmp_path)))) == "[3, 0.5, True, '7']"


@pytest.mark.parametrize("name", ["a\rb", "a\r\nb", "\r", "a\0b", "\x1a\u2028", '"'])
def test_any_name_loads_back(small, tmp_path, name):
    result = oc.Result(small[0].settings, [run._replace(learner=name) for run in small[0].runs])
    assert oc.Result.load(result.save(tmp_path)) == result
    assert pd.read_csv(tmp_path / "regret.csv").t.tolist() == [1, 2]


def test_a_notebooks_outputs_keep_text_as_text(small, tmp_path):
    table = pd.DataFrame(
        {"=head": ["=1+1", "a\rb"], "n": np.array([-1.5, 2], object)},
        pd.Index(["@x", -3], name="+i"),
    )
    notebook.save(str(tmp_path), "own", Figure((1, 1)), table, {"a:<b>?\\/..": small[0]})
    assert (tmp_path / "own.csv").read_bytes() == b"'+i,'=head,n\n'@x,'=1+1,-1.5\n-3,\"a\rb\",2\n"
    assert os.listdir(tmp_path / "own") == ["01 a--b----"]


def test_the_default_folder_stays_inside_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("...csv").write_text("x\n0\n5\n")
    assert main(["run", "...csv", "--k", "1", "--learner", "macqueen"]) == 0
    (folder,) = Path("results").iterdir()  # its name depends on Python's idea of a suffix
    assert oc.Result.load(folder).settings["stream"] == "...csv"


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("k = 3, größe", "k = 3, größe"),
        ('a/b\\c:<>?*|"\r\0d', "a-b-c---------d"),
        ("..", "unnamed"),
        ("", "unnamed"),
        (" .hidden. ", "hidden"),
        ("nul", "nul_"),
        ("COM1.txt", "COM1_.txt"),
        ("é" * 300, "é" * 50),
        ("bad \udcff byte", "bad - byte"),
        (0.5, "0.5"),
    ],
    ids=range(10),
)
def test_any_label_makes_a_folder_name(label, name):
    assert folder_name(label) == name
