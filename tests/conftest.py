import matplotlib.pyplot as plt
import pandas as pd
import pytest

import online_clustering as oc

NAMES = ["=1+1", "_a$b^{$", "<b>x</b> & 5%", "NA", 'two\nlines, "quoted"', "007"]


@pytest.fixture(scope="session")
def result():
    """Its learners have awkward names."""
    learners = dict.fromkeys(NAMES, oc.MacQueen())
    return oc.compare(learners, "WellSepGMM3", oc.KMeansLoss(3), horizon=300, seeds=2)


@pytest.fixture(scope="session")
def other():
    return oc.compare("ftl", "three-point", oc.MixtureLoss(2), horizon=30)


@pytest.fixture(autouse=True)
def _undo_what_a_notebook_leaves():
    with pd.option_context("display.float_format", None), plt.rc_context():
        yield
    plt.close("all")
