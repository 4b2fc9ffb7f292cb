"""A public class shows its source, and its pickles still name only its public module."""

import copy
import importlib
import inspect
import pickle
import re

import pytest

from skonline import SparseCWClassifier
from skonline.metrics import FBeta, StreamingROCAUC

MODULES = ["skonline", "skonline.metrics", "skonline.preprocessing", "skonline.stream"]
CLASSES = [
    value
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
    if isinstance(value := getattr(module, name), type)
]


@pytest.mark.parametrize("cls", CLASSES)
def test_inspect_finds_the_source(cls):
    assert f"class {cls.__name__}" in inspect.getsource(cls)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("value", [SparseCWClassifier(C=2), FBeta(2), StreamingROCAUC(n_bins=9)])
def test_a_pickle_names_no_private_file(value, protocol):
    content = pickle.dumps(value, protocol)
    assert not re.search(rb"skonline[.\w]*\._", content)
    assert repr(pickle.loads(content)) == repr(value)


class Mine(SparseCWClassifier):
    pass


@pytest.mark.parametrize("cls", [SparseCWClassifier, Mine])
def test_copies_and_pickles_of_any_protocol_keep_their_class(cls):
    model = cls(C=2)
    copies = [pickle.loads(pickle.dumps(model, protocol)) for protocol in range(6)]
    for other in [*copies, copy.copy(model), copy.deepcopy(model)]:
        assert (type(other), other.C) == (cls, 2)


@pytest.mark.parametrize("module", [*map(importlib.import_module, MODULES)])
def test_public_modules_hold_nothing_for_pickles(module):
    assert not [name for name in dir(module) if "format" in name]
    with pytest.raises(AttributeError, match="has no attribute 'Missing'"):
        _ = module.Missing
