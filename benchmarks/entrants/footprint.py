"""An entrant's memory, measured in a new process. It reads Linux's /proc."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from entrants.base import Entrant

_STATUS = Path("/proc/self/status")


def measure_memory(entrant: Entrant, X: Any, y: np.ndarray) -> list[float]:
    """Return the megabytes that an unused entrant takes to start, and at most to learn."""
    if not _STATUS.exists():
        return [np.nan, np.nan]
    output = subprocess.check_output(
        [sys.executable, "-m", __name__],
        input=pickle.dumps((X, y)) + pickle.dumps(entrant),
        cwd=Path(__file__).parents[1],
    )
    return json.loads(output)


def _megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s+(\d+)", _STATUS.read_text())
    return int(kibibytes) * 1024 / 1e6


def _main() -> None:
    X, y = pickle.load(sys.stdin.buffer)
    with_data = _megabytes("VmRSS")
    entrant = pickle.load(sys.stdin.buffer)  # This imports its library.
    entrant.warm_up(X, y)
    to_start = _megabytes("VmRSS") - with_data

    rows = entrant.convert(X, y)
    before = _megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    entrant.tune(rows, y, sparse.issparse(X))
    print(json.dumps([to_start, _megabytes("VmHWM") - before]))


if __name__ == "__main__":
    _main()
