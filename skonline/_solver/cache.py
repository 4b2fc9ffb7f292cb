"""A cache of compiled kernels that cannot hand back stale or damaged code.

Numba's own cache watches only the file of the kernel, not those of its callees; it shares one
index among all signatures, for which concurrent processes race; and it loads whatever it finds.
Here each entry is one file, named after everything that shapes its code and led by a checksum.
"""

import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = 32


@cache
def _source_digest() -> str:
    digest = sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class _Entries:
    """The cached signatures of one kernel, with the interface of Numba's index file."""

    def __init__(self, folder: str, kernel: str) -> None:
        self.folder = Path(folder)
        self.kernel = kernel
        # At import: by the first call, an upgrade may have replaced the files of this process.
        self.digest = _source_digest()

    def _path(self, key: tuple[Any, ...]) -> Path:
        signature, processor = key[:2]
        toolchain = (sys.version, numba.__version__, os.environ.get("NUMBA_BOUNDSCHECK"))
        variant = sha256(repr((signature, processor, toolchain)).encode()).hexdigest()[:24]
        return self.folder / f"{self.kernel}-{self.digest}-{variant}.kernel"

    def load(self, key: tuple[Any, ...]) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return pickle.loads(code) if sha256(code).digest() == checksum else None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        code = dumps(data)
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        try:
            draft.write_bytes(sha256(code).digest() + code)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)
        for path in self.folder.glob(f"{self.kernel}-*.kernel"):
            if self.digest not in path.name:
                path.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self.folder.glob(f"{self.kernel}-*.kernel"):
            path.unlink(missing_ok=True)


class _KernelCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self.cache_path, f"{function.__module__}.{function.__name__}")

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full or read-only disk only costs the next process time.
            super().save_overload(sig, data)


def enable_cache(dispatcher: Any) -> None:
    """Cache a jitted function in the first folder that Numba finds writable, if there is one."""
    if not hasattr(dispatcher, "py_func"):
        raise ImportError(
            "skonline's kernels exist only as compiled code: unset NUMBA_DISABLE_JIT."
        )
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _KernelCache(dispatcher.py_func)
