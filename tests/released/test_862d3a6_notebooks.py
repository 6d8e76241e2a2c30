"""Every notebook parameter that commit 862d3a6 offered."""

import matplotlib.pyplot as plt
import nbformat
import pytest

from online_clustering.cli import main

PARAMETERS = {
    "disagreement": "horizon seeds refit_growth show_saved jobs",
    "explorer": "horizon k",
    "fig1_ftl_kmeans": "horizon seeds mnist_seeds k jobs",
    "fig2_published": "horizon seeds mnist_seeds jobs",
    "fig3_gmm_spherical": "horizon seeds k variance_floor jobs",
    "fig4_gmm_diagonal": "horizon seeds k variance_floor jobs",
    "fig5_mnist_spherical": "horizon seeds k variance_floor small_floor jobs",
    "fig6_mnist_diagonal": "horizon seeds k variance_floor small_floor jobs",
    "fig7_counterexample": "horizon",
    "fig8_staircase": "horizon k",
    "fig9_gmm_counterexample": "horizon refit_horizon variance_floor jobs",
    "long_run": "horizon seeds mnist mnist_horizon mnist_seeds show_saved jobs",
    "regularized_leader": "horizon seeds variance_floor jobs",
    "start_here": "horizon seeds",
    "tournament": "horizon seeds mnist_seeds stress_horizon show_saved jobs",
    "variance_floor": "horizon seeds show_saved jobs",
    "your_data": "data columns scale drop_incomplete separator decimal header "
    "encoding k loss variance_floor learners horizon order seeds jobs",
}
VALUES = {
    **dict.fromkeys(["horizon", "mnist_horizon", "refit_horizon", "stress_horizon"], 30),
    **dict.fromkeys(["seeds", "mnist_seeds", "jobs"], 1),
    **{"k": 2, "variance_floor": 0.02, "small_floor": 1e-5, "refit_growth": 0.5},
    **{"show_saved": False, "mnist": "mnist", "loss": "diagonal", "learners": "ftl, ftrl"},
    **{"data": "a.csv", "columns": "x,y", "scale": "range", "drop_incomplete": True},
    **{"separator": ";", "decimal": ",", "header": "yes", "encoding": "cp1252", "order": "given"},
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_notebook_runs_with_every_parameter_set(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    (tmp_path / "a.csv").write_text("x;y\n" + "".join(f"{i % 7},5;{i % 5},5\n" for i in range(40)))
    assert main(["notebooks", "."]) == 0
    notebook = nbformat.read(f"{name}.ipynb", 4)
    given = {key: VALUES[key] for key in PARAMETERS[name].split()} | {"out": "out"}
    namespace = {"display": repr}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
        if "parameters" in cell.metadata.get("tags", []):
            assert set(given) <= set(namespace)
            namespace |= notebook.metadata.quick | given
    plt.close("all")
    assert name == "explorer" or list(tmp_path.glob("out/*.png"))
