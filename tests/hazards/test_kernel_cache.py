"""The real kernels are cached, and are compiled anew where no cache can be written."""

import platform
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from second_process import run

import skonline


def install(folder):
    """Copy the package, without any cache, to where a script will find it first."""
    source = Path(skonline.__file__).parent
    shutil.copytree(source, folder / "skonline", ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def scores_here():
    """Return what ``scripts/learn.py`` should report."""
    X = np.random.RandomState(0).normal(size=(300, 5))
    model = skonline.AdaptiveCostClassifier(covariance="diagonal")
    return model.partial_fit(X, X[:, 0] > 0.8, [False, True]).decision_function(X)


def test_a_second_process_compiles_nothing():
    expected = scores_here()
    report = run("learn.py")
    assert not report["compiled"]
    assert report["scores"] == expected.tolist()


# Two hazards in one test, as each needs all the kernels compiled again.
@pytest.mark.slow
def test_a_read_only_install_and_home_folder_on_a_processor_without_avx(tmp_path):
    site, home = install(tmp_path), tmp_path / "home"
    home.mkdir()
    folders = [path for path in tmp_path.rglob("*") if path.is_dir()]
    for folder in folders:
        # Permissions do not bind root, but a file in the place of a folder does.
        for name in ("__pycache__", ".cache", "Library"):
            (folder / name).touch()
        folder.chmod(0o555)
    before = set(tmp_path.rglob("*"))
    try:
        no_cache = {"HOME": home, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
        report = run("learn.py", PYTHONPATH=site, NUMBA_CPU_NAME="generic", **no_cache)
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert report["compiled"]
    assert Path(report["package"]).is_relative_to(site)
    assert report["processor"][0] == "generic"
    assert "+avx" not in report["processor"][1] or platform.machine() != "x86_64"
    assert_allclose(report["scores"], scores_here(), rtol=1e-9, atol=1e-9)
    assert set(tmp_path.rglob("*")) == before


def test_without_the_compiler_the_import_says_so():
    with pytest.raises(AssertionError, match=r"ImportError: .*unset NUMBA_DISABLE_JIT"):
        run("learn.py", NUMBA_DISABLE_JIT=1)
