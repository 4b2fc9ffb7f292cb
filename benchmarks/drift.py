"""Test-then-train F1 of the linear ensemble, on streams that drift and on steady ones."""

from typing import Any

import numpy as np
from common import UNIT_PRIOR, print_table
from tasks import Task, new_parser, read_tasks
from threadpoolctl import threadpool_limits

from skonline import AdaptiveCostClassifier
from skonline.stream import prequential_validate

DRIFTING = ("electricity", "weather", "bank_marketing:yes")
MIRRORED = "cover_binary:1"
STEADY = (MIRRORED, "mammography:1", "adult:>50K", "letter_z:Z", "satimage_binary:damp grey soil")
N_ROWS = 100_000
SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "unit prior": UNIT_PRIOR,
    "half_life=3000": {"half_life": 3000},
}


def mirrored(task: Task) -> Task:
    """Mirror each column about its mean in mid-stream, which turns the old model upside down."""
    earlier, later = np.array_split(task.X, 2)
    X = np.vstack([earlier, 2 * task.X.mean(axis=0) - later])
    return Task(f"{task.name}, mirrored", X, task.y)


def f1(task: Task, settings: dict[str, Any]) -> float:
    model = AdaptiveCostClassifier(**settings)
    return prequential_validate(model, task.X, task.y, scoring=["f1"]).scores["f1"]


def main() -> None:
    args = new_parser(__doc__, resumable=False).parse_args()
    threadpool_limits(1)
    rows = []
    for task in read_tasks(args, [*DRIFTING, *STEADY]):
        if len(task.y) <= 1000:
            raise SystemExit(
                f"A stream needs more than one chunk of 1,000 rows, unlike {task.name}."
            )
        streams = [task.as_matrix()]
        if task.name == MIRRORED:
            task = Task(task.name, task.X[:N_ROWS], task.y[:N_ROWS])
            streams = [mirrored(task), task]
        rows += [[each.name, *(f1(each, how) for how in SETTINGS.values())] for each in streams]
    print_table(["F1", *SETTINGS], rows)


if __name__ == "__main__":
    main()
