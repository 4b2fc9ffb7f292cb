"""scikit-learn estimators that learn from imbalanced streams in one pass."""

from importlib import import_module
from typing import Any

from skonline import _persistence, metrics
from skonline._detector.detector import Detector
from skonline._estimators.adaptive_cost import AdaptiveCostClassifier
from skonline._estimators.compact import CompactClassifier
from skonline._estimators.compact_boost import CompactBoostClassifier
from skonline._estimators.copa import COPAClassifier
from skonline._estimators.sparse_cw import SparseCWClassifier
from skonline._estimators.stream_boost import StreamBoostClassifier

__version__ = "0.3.0"

__all__ = [
    "AdaptiveCostClassifier",
    "COPAClassifier",
    "CompactBoostClassifier",
    "CompactClassifier",
    "Detector",
    "SparseCWClassifier",
    "StreamBoostClassifier",
    "metrics",
]


def __getattr__(name: str) -> Any:
    """Import the larger submodules on first use, and resolve the names in pickles."""
    if name in ("distributed", "export", "plot", "preprocessing", "stream"):
        return import_module(f"{__name__}.{name}")
    return _persistence.find_stored_name(__name__, name)
