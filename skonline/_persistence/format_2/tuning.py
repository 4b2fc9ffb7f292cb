"""From format 2: the threshold tuner, which the ensemble and boosting share."""

from typing import Any

import numpy as np


def migrate_settings(tuning: dict[str, Any]) -> None:
    """Replace the tuner of version 0.1 by today's, on the same bins."""
    rule = tuning.pop("rule")
    tuning["averages"] = rule == "average"
    tuning["as_published"] = rule == "ascw" and tuning["threshold"] is not None
    tuning["only_hinge"] = tuning["only_hinge"] and rule != "ascw"
    tuning["scored_class"] = tuning.pop("pos_label")
    # The estimator says whether to follow the rare class, before it next learns.
    tuning["follows_rare_class"], tuning["expects_second_class"] = False, True
    del tuning["is_minority"]


def migrate_arrays(arrays: dict[str, np.ndarray], scored_class: int) -> None:
    n_tasks = len(arrays["thresholds"])
    arrays["positive_class"] = np.arange(n_tasks) if n_tasks > 1 else np.array([scored_class])
    if "alert_levels" in arrays:  # It held the thresholds of the last three periods.
        arrays["alert_levels"] = arrays["alert_levels"][0]
        del arrays["settled_histograms"]
