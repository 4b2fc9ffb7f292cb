"""The format number in the pickles of this package's estimators."""

from typing import Any

from sklearn.base import BaseEstimator

from skonline._persistence import stamp, unstamp


class StoredEstimator(BaseEstimator):
    """An estimator whose pickle says which format it is in."""

    def __getstate__(self) -> dict[str, Any]:
        return stamp(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unstamp(state, self))
