"""An entrant's speed, memory and size, measured in a new process. Memory needs Linux's /proc."""

import json
import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from common import best_times
from scipy import sparse

from entrants.base import Call, Entrant, prepare_process

_PROCESS = Path("/proc/self")
_N_SINGLE_ROWS = 200


def measure_costs(entrant: Entrant, *data: Any) -> dict[str, float]:
    """Return the figures by title, for an unused entrant and X_train, X_test, y_train, y_test."""
    output = subprocess.check_output(
        [sys.executable, "-m", __name__],
        input=pickle.dumps(data) + pickle.dumps(entrant),
        cwd=Path(__file__).parents[1],
    )
    return json.loads(output)


def _megabytes(field: str) -> float:
    if not _PROCESS.exists():
        return np.nan
    (kibibytes,) = re.findall(rf"{field}:\s+(\d+)", (_PROCESS / "status").read_text())
    return int(kibibytes) * 1024 / 1e6


def _peak_megabytes(job: Callable[[], object]) -> float:
    before = _megabytes("VmRSS")
    if _PROCESS.exists():
        (_PROCESS / "clear_refs").write_text("5")  # Resets the peak.
    job()
    return _megabytes("VmHWM") - before


def _seconds(job: Callable[[], object]) -> float:
    return best_times({"job": job}, repeats=3)["job"]


def _microseconds_a_row(call: Call | None, rows: Sequence[Any]) -> float:
    return 1e6 * _seconds(lambda: list(map(call, rows))) / len(rows) if call else np.nan


def _main() -> None:
    X, X_test, y, y_test = pickle.load(sys.stdin.buffer)
    with_data = _megabytes("VmRSS")
    entrant = pickle.load(sys.stdin.buffer)  # This imports its library.
    prepare_process()
    entrant.warm_up(X, y)
    to_start = _megabytes("VmRSS") - with_data

    rows = entrant.convert(X, y)
    peak = _peak_megabytes(lambda: entrant.tune(rows, y, sparse.issparse(X)))
    n_bytes, n_bytes_to_predict = entrant.n_bytes(), entrant.n_bytes_to_predict()
    speed = len(y) / _seconds(lambda: entrant.fit_once(rows))
    few = entrant.single_rows(entrant.convert(X_test[:_N_SINGLE_ROWS], y_test[:_N_SINGLE_ROWS]))
    calls = entrant.one_row_calls()
    figures = {
        "Rows a second": speed,
        "Learn a row, µs": _microseconds_a_row(calls.get("learn"), few),
        "Predict a row, µs": _microseconds_a_row(calls.get("predict"), few),
        "Start, MB": np.round(to_start),
        "Peak, MB": np.round(peak),
        "Model, kB": n_bytes / 1000,
        "Compact, kB": n_bytes_to_predict / 1000,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    _main()
