import os

import pytest

# Set before any kernel or worker starts, so that tests and nbval compute everything afresh.
os.environ["ONLINE_CLUSTERING_CACHE"] = "off"
os.environ["ONLINE_CLUSTERING_PROGRESS"] = "off"
os.environ.pop("MPLBACKEND", None)

# Long runs, and those tests of a release that start other processes.
SLOW = {
    "test_proofs",
    "test_search",
    "test_comparator",
    "test_862d3a6_notebooks",
    "test_8a02b49_notebooks",
    "test_the_other_commands",
}


@pytest.fixture(
    params=[
        "clean.csv",
        "semicolons.csv",
        "title_and_blank_rows.csv",
        "no_header.csv",
        "savetxt.txt",
        "index_and_label.csv",
    ]
)
def example(request):
    """The name of each file in tests/inputs that holds the same four points."""
    return request.param


def pytest_collection_modifyitems(items):
    for item in items:
        if {item.path.stem, item.name} & SLOW or item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.slow)
        if isinstance(item, pytest.DoctestItem):  # an example must run where a reader pastes it
            item.dtest.globs.clear()
