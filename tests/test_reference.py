"""The API pages, which are made from the docstrings, explain every argument."""

import inspect
import re

import pytest

import online_clustering as oc
from online_clustering import notebook


def ours(owner):
    for name in dir(owner):
        member = getattr(owner, name)
        is_ours = callable(member) and "online_clustering" in str(getattr(member, "__module__", ""))
        if is_ours and not name.startswith("_"):
            yield member


MODULES = oc.streams, oc.adversaries, notebook
PUBLIC = [*ours(oc), *(getattr(module, name) for module in MODULES for name in module.__all__)]
OWNERS = oc.Result, oc.Study, oc.Stream, oc.OnlineKMeans, oc.OnlineGaussianMixture, oc.Mixture
PUBLIC += [method for owner in OWNERS for method in ours(owner) if method.__doc__]


def explained(thing):
    """The names that a docstring explains, or leaves to another's with the words "as in `name`"."""
    text = inspect.getdoc(thing) or ""
    names = re.findall(r"^\**(\w+)\n    ", text, re.MULTILINE) + re.findall(r"`(\w+)", text)
    referred = re.findall(r"\b(?:as\s+in|as\s+for|those\s+of)\s+`(\w+)`", text)
    others = [other for other in PUBLIC if other.__name__ in referred and other is not thing]
    return set(names).union(*(inspect.signature(other).parameters for other in others))


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__qualname__)
def test_every_argument_is_explained_here_or_where_the_docstring_refers_to(thing):
    arguments = () if thing in (oc.InputError, oc.Study) else inspect.signature(thing).parameters
    assert set(arguments) - {"self"} <= explained(thing)


def test_a_reference_covers_the_other_functions_arguments_alone():
    def example():
        """The other arguments are as in `compare`."""

    assert {"horizon", "jobs", "columns"} & explained(example) == {"horizon", "jobs"}
