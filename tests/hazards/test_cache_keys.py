"""No state of the cache can stop or mislead a process. It is tried on one tiny kernel."""

import inspect
import shutil
from pathlib import Path

import pytest
from second_process import finish, start

import skonline
from skonline._solver.jit.cache import enable_cache

CACHE = Path(inspect.getfile(enable_cache)).relative_to(Path(skonline.__file__).parents[1])
KERNEL = f"""
from numba import njit
from {".".join(CACHE.with_suffix("").parts)} import enable_cache
from .far.away import VALUE

@njit
def answer(unused):
    return VALUE

enable_cache(answer)
"""


def release(site, value):
    """Write the real cache at its real path, and a kernel that reads another folder's constant."""
    sources = {
        CACHE: Path(inspect.getfile(enable_cache)).read_text(),
        "skonline/_solver/probe.py": KERNEL,
        "skonline/_solver/far/away.py": f"VALUE = {value}",
    }
    for name, source in sources.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(source)
        for package in Path(name).parents[:-1]:
            (site / package / "__init__.py").touch()
    return site


def start_probe(site, patch="", **environment):
    folders = {"NUMBA_CACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": Path(site).parent}
    settings = {**folders, "PYTHONPATH": site, "PYTHONDONTWRITEBYTECODE": 1, **environment}
    return start("probe.py", patch, **settings)


def probe(site, patch="", **environment):
    """Return the kernel's answer, and for how many of four signatures it had to be compiled."""
    return tuple(finish(start_probe(site, patch, **environment)))


# One test, as each step needs the cache that the last one left.
@pytest.mark.slow
def test_the_life_of_a_cache(tmp_path):
    site = release(tmp_path / "site", 1)

    # Two processes fill it at once, and a third has nothing left to compile.
    racing = [start_probe(site) for _ in range(2)]
    assert [finish(process)[0] for process in racing] == [1, 1]
    assert probe(site) == (1, 0)

    # Each file is damaged in another way; all are compiled again, and the cache heals.
    entries = sorted(site.rglob("*.kernel"))
    damages = [
        lambda code: b"",
        lambda code: code[: len(code) // 2],
        lambda code: code[:1000] + bytes(byte ^ 0xFF for byte in code[1000:2000]) + code[2000:],
        lambda code: bytes(len(code)),
    ]
    for entry, damage in zip(entries, damages, strict=True):
        entry.write_bytes(damage(entry.read_bytes()))
    assert [probe(site), probe(site)] == [(1, 4), (1, 0)]

    # A machine with another processor shares the folder: it must not take the other's code.
    assert probe(site, NUMBA_CPU_NAME="generic") == (1, 4)
    assert len(list(site.rglob("*.kernel"))) == 2 * len(entries)

    # An upgrade changes a file that holds no kernel, only what kernels use.
    assert probe(release(site, 2)) == (2, 4)
    assert not any(entry.exists() for entry in entries)


@pytest.mark.slow
def test_an_upgrade_inside_a_zip_file_is_seen(tmp_path):
    def install(value):
        site = release(tmp_path / "site", value)
        return shutil.make_archive(site, "zip", site)

    site = install(1)
    assert [probe(site), probe(site)] == [(1, 4), (1, 0)]
    assert probe(install(2)) == (2, 4)


@pytest.mark.slow
def test_code_made_under_other_settings_is_kept_apart(tmp_path):
    site = release(tmp_path / "site", 1)
    assert probe(site, NUMBA_OPT=0) == (1, 4)
    assert probe(site) == (1, 4)
    assert probe(site, NUMBA_OPT="max") == (1, 4)
    assert probe(site, NUMBA_LOOP_VECTORIZE=0) == (1, 4)
    assert probe(site, "import numba; numba.config.BOUNDSCHECK = 0") == (1, 4)
    # As in a worker of joblib.
    assert probe(site, NUMBA_NUM_THREADS=1) == (1, 0)


MOVES = {
    # Numba's compiler calls dumps too, and would follow it.
    "dumps": "pythonapi.serialize = SimpleNamespace(**vars(serialize)); del serialize.dumps",
    "cache_path": "del Cache.cache_path",
    "arguments": "Cache.__init__ = lambda self, function, options: None",
    "_load_overload": "del Cache._load_overload, Cache._save_overload",
    "_cache_file": "exec(inspect.getsource(caching).replace('_cache_file', '_f'), vars(caching))",
}


@pytest.mark.slow
@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_a_private_name_of_numba_moves(tmp_path, move):
    imports = (
        "import inspect, numba.extending; from numba.core import caching, pythonapi, serialize;"
        "from numba.core.caching import Cache; from types import SimpleNamespace;"
    )
    for value in (1, 2):
        assert probe(release(tmp_path / "site", value), imports + move) == (value, 4)
