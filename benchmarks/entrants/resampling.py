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
        # Rows of unit length want a weak penalty.
        model = logistic_regression(is_sparse).set_params(C=100 if is_sparse else 1)
        return Pipeline([("sampler", samplers[0]), ("model", model)]), {"sampler": samplers}
