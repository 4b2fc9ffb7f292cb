"""imbalanced-learn: logistic regression on rows resampled to even classes."""

from typing import Any

from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import RandomUnderSampler

from entrants.scikit import BatchPeer, logistic_regression


class Resampling(BatchPeer):
    name = "imbalanced-learn"
    n_cut_folds = 3

    def search_space(self, is_sparse: bool) -> tuple[Any, dict[str, list[Any]]]:
        samplers = [SMOTE(random_state=0), RandomUnderSampler(random_state=0)]
        steps = [("sampler", samplers[0]), ("model", logistic_regression(is_sparse))]
        return Pipeline(steps), {"sampler": samplers, "model__C": [1, 100]}
