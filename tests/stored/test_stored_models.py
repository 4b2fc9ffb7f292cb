"""Pickles of every format load and go on, and today's name nothing that could move."""

import io
import pickle
from fnmatch import fnmatch
from hashlib import sha256
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from changed_rules import LEARNS_DIFFERENTLY
from numpy.testing import assert_allclose, assert_array_equal
from stored_models import HERE, go_on, make_fixtures, read_fixture, readings, write_folder

from skonline import _persistence

PATHS = sorted(HERE.glob("format-*/*.pkl.gz"))
PUBLIC_MODULES = {"skonline", "skonline.metrics", "skonline.preprocessing", "skonline.stream"}


@pytest.fixture(scope="module")
def todays():
    return {name: fixture["pickle"] for name, fixture in make_fixtures()}


def assert_readings(found, expected, tolerance):
    for name, value in expected.items():
        if name == "predict":
            assert_array_equal(found[name], value)
        else:
            assert_allclose(found[name], value, rtol=tolerance, atol=tolerance, err_msg=name)


def assert_about_as_good(found, fixture, y):
    """The model has learnt the new rows, and makes at most a few more mistakes than it used to."""
    before, expected = fixture["before"], fixture["after"]
    assert found.get("n_samples_seen_") == expected.get("n_samples_seen_")
    assert not np.array_equal(found["decision_function"], before.get("decision_function"))
    y = y[: len(found["predict"])]
    assert (found["predict"] != y).sum() <= (expected["predict"] != y).sum() + 4


def name_of(path):
    return f"{path.parent.name}/{path.name.removesuffix('.pkl.gz')}"


# Some fixtures hold steps of scikit-learn, which warns of any other version of itself.
@pytest.mark.filterwarnings("error::UserWarning", "ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("path", PATHS, ids=name_of)
def test_a_stored_model_loads_and_goes_on(path):
    fixture = read_fixture(path)
    subject, rest = pickle.loads(fixture["pickle"]), fixture["rest"]
    if fixture["before"]:
        assert_readings(readings(subject, rest), fixture["before"], 1e-9)
    found = readings(go_on(subject, rest), rest)
    if any(fnmatch(name_of(path), pattern) for pattern in LEARNS_DIFFERENTLY):
        assert_about_as_good(found, fixture, rest["y"])
    else:  # Looser, for another processor's rounding and another SciPy's optimiser.
        assert_readings(found, fixture["after"], 1e-6)
    if hasattr(subject, "get_params"):  # A parameter added since then needs a migration too.
        assert subject.get_params(deep=False).keys() <= vars(subject).keys()


@pytest.mark.parametrize(
    ("number", "folder", "digest"),
    [
        (1, "format-1", "cc9dfdacb173e90c"),
        (2, "format-2", "dedfca11686427aa"),
        (2, "format-2-more", "2ea1a83fa9e4a6c4"),
        (3, "format-3", "08a19fea076ea389"),
    ],
)
def test_released_fixtures_are_never_written_again(tmp_path, number, folder, digest):
    with pytest.raises(SystemExit, match=f"Format {number} is released"):
        write_folder(tmp_path, number)
    assert not any(tmp_path.iterdir())
    paths = (path for path in PATHS if path.parent.name == folder)
    assert sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:16] == digest


def classes_named_in(content):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name.removeprefix("_since_format_2_")))
            return super().find_class(module, name)

    Recorder(io.BytesIO(content)).load()
    return names


def test_pickles_name_none_of_our_private_modules(todays):
    for name, content in todays.items():
        # A compact pipeline holds a FrozenEstimator, which scikit-learn stores in its own way.
        others = ["numpy", "builtins", *(["sklearn"] if name == "compact-table" else [])]
        for module, _ in classes_named_in(content):
            assert module in PUBLIC_MODULES or module.split(".")[0] in others, name


def test_todays_format_has_a_fixture_for_each_class(todays):
    folder = HERE / f"format-{_persistence.FORMAT}"
    assert {path.name.removesuffix(".pkl.gz") for path in folder.iterdir()} == todays.keys()
    stored = set().union(*(classes_named_in(read_fixture(p)["pickle"]) for p in folder.iterdir()))
    for module in map(import_module, PUBLIC_MODULES):
        classes = (name for name in module.__all__ if isinstance(getattr(module, name), type))
        assert {(module.__name__, name) for name in classes} <= stored


def layout(value):
    """Return the names in a state, and the type and number of axes of each array."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind, value.ndim
    if isinstance(value, list | tuple):
        return [layout(item) for item in value]
    return {key: layout(item) for key, item in value.items()} if isinstance(value, dict) else None


def test_a_change_of_state_comes_with_a_new_format(todays):
    """Older releases can refuse a newer state only by its number."""
    for name, content in todays.items():
        path = HERE / f"format-{_persistence.FORMAT}" / f"{name}.pkl.gz"
        assert state_layouts(content) == state_layouts(read_fixture(path)["pickle"]), name


def state_layouts(content):
    """Return the layout of each state as it is in the pickle, before any class has read it."""
    layouts = []

    class Shell:
        def __setstate__(self, state):
            layouts.append(layout(state))

    class Opener(pickle.Unpickler):
        def find_class(self, module, name):
            return Shell if module in PUBLIC_MODULES else super().find_class(module, name)

    Opener(io.BytesIO(content)).load()
    return layouts


def test_a_newer_format_is_refused_by_every_class(todays, monkeypatch):
    monkeypatch.setattr(_persistence, "FORMAT", _persistence.FORMAT - 1)
    for content in todays.values():
        with pytest.raises(ValueError, match=r"stored in format \d+, but this version"):
            pickle.loads(content)
