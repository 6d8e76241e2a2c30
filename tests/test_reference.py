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


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__qualname__)
def test_every_argument_has_an_entry_of_its_own_or_is_named_in_the_text(thing):
    text = inspect.getdoc(thing) or ""
    explained = re.findall(r"^\**(\w+)\n    ", text, re.MULTILINE) + re.findall(r"`(\w+)", text)
    arguments = () if thing in (oc.InputError, oc.Study) else inspect.signature(thing).parameters
    assert set(arguments) - {"self", *explained} == set()
