"""Every notebook parameter that commit 8a02b49 added."""

import matplotlib.pyplot as plt
import nbformat
import pytest

from online_clustering.cli import main

SHORT = {"horizon": 30, "seeds": 1, "jobs": 1}
PARAMETERS = {
    "drift": SHORT | {"period": 100, "window": 10, "mnist_horizon": 30, "mnist_seeds": 1},
    "fig1_ftl_kmeans": SHORT | {"mnist_seeds": 1, "show_saved": False},
    "fig5_mnist_spherical": SHORT | {"show_saved": False},
    "fig6_mnist_diagonal": SHORT | {"show_saved": False},
    "fig9_gmm_counterexample": {"horizon": 30, "refit_horizon": 30, "refit_seeds": 2, "jobs": 1},
    "full_covariance": SHORT | {"k": 2, "variance_floor": 0.02},
    "growth": {"horizon": 2_000, "longer_horizon": 20_000},
    "hedging": {"horizon": 30, "jobs": 1},
    "regularized_leader": SHORT | {"adversary_seeds": 2},
    "your_data": SHORT | {"learners": "ftl, macqueen", "against": "macqueen", "window": 10},
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_notebook_runs_with_its_new_parameters(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    assert main(["notebooks", "."]) == 0
    notebook = nbformat.read(f"{name}.ipynb", 4)
    given = PARAMETERS[name] | {"out": "out"}
    namespace = {"display": repr}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
        if "parameters" in cell.metadata.get("tags", []):
            assert set(given) <= set(namespace)
            namespace |= notebook.metadata.quick | given
    plt.close("all")
    assert list(tmp_path.glob("out/*.png"))
