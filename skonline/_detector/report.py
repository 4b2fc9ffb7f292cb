"""A detector's record of its periods and alarms, in the form that users read."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skonline._detector.run import Run


def periods(run: Run) -> dict[str, NDArray[Any]]:
    """Return the tallies of the periods up to the present one, by column."""
    now = run.in_periods(run.format.on_clock(np.array([run.clock.now]))).item()
    numbers = sorted(period for period in run.alerts.tallies if period <= now)
    tallies = [run.alerts.tallies[number] for number in numbers]
    starts = np.array(numbers, np.float64) * run.settings.period + run.settings.origin
    columns = {
        "start": as_times(run, starts),
        "stop": as_times(run, starts + run.settings.period),
        "max_alerts": np.array([tally.max_alerts for tally in tallies], np.float64),
    }
    for name in ("n_alerts", "n_settled", "n_positive"):
        columns[name] = np.array([getattr(tally, name) for tally in tallies], np.int64)
    return columns


def alarms(run: Run) -> list[dict[str, Any]]:
    """Return the past and present alarms, in the order of their starts."""
    listed = []
    for alarm in sorted([*run.health.past, *run.health.active.values()], key=lambda a: a.start):
        start, stop = (
            None if math.isnan(time) else as_times(run, run.format.on_clock(np.array([time])))[0]
            for time in (alarm.start, alarm.stop)
        )
        listed.append(asdict(alarm) | {"start": start, "stop": stop})
    return listed


def as_times(run: Run, local: NDArray[np.float64]) -> NDArray[Any]:
    """Return seconds as NumPy's dates, if the run's times are dates."""
    return (local * 1e6).round().astype("M8[us]") if run.settings.is_dated else local
