"""Settings and fixtures for the whole suite."""

import os
import re
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from locket import lock_file
from numba.core.dispatcher import Dispatcher

# Through the environment, so that child processes draw without a screen too.
os.environ["MPLBACKEND"] = "Agg"

# The first example of a test may wait for Numba to compile, so nothing is timed.
settings.register_profile(
    "skonline", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("skonline")


# Most of a first run is compiling, so what needs kernels or processes of its own counts as slow.
_SLOW = re.compile(r"^tests/distributed/|test_selection_loop|test_wide_input|\[.*batch")
# On the oldest dependencies, only what meets other libraries is run, with the default options.
_OLDEST = re.compile(
    r"^tests/(export|metrics|plot|preprocessing|stream|detector)/(?!.*loky)"
    r"|^tests/contract/test_(bad_tables|labels|raw_tables|same_model|signals|sklearn|storage)"
    r"|^tests/stored/.*/(boost|compact|copa|cw|ensemble|pipeline|search|table|text)\]"
)
_OLDEST_THOUGH_SLOW = re.compile(r"^tests/distributed/test_fit_dask\.py.*(frame|persisted)")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW.search(item.nodeid):
            item.add_marker(pytest.mark.slow)
        is_quick = not item.get_closest_marker("slow")
        if (_OLDEST if is_quick else _OLDEST_THOUGH_SLOW).search(item.nodeid):
            item.add_marker(pytest.mark.oldest)


@pytest.fixture(scope="session", autouse=True)
def _compile_each_kernel_once(tmp_path_factory):
    """Make a worker of pytest-xdist wait for a kernel that another is compiling, and load it."""
    folder, compile_or_load = tmp_path_factory.getbasetemp(), Dispatcher.compile

    def in_turn(dispatcher, signature):
        # Functions that are compiled into a kernel take no lock, or two workers could deadlock.
        if not dispatcher.targetoptions.get("nogil"):
            return compile_or_load(dispatcher, signature)
        name = sha256(f"{dispatcher.__module__} {dispatcher.__name__} {signature}".encode())
        with lock_file(folder.parent / f"{name.hexdigest()}.lock"):
            return compile_or_load(dispatcher, signature)

    with pytest.MonkeyPatch.context() as patch:
        if "PYTEST_XDIST_WORKER" in os.environ:  # The workers' folders then share a parent.
            patch.setattr(Dispatcher, "compile", in_turn)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets beside the checkout, which are not ours to distribute."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data sets in ../shared/data, beside the checkout")
    return folder
