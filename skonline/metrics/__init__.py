"""Metrics that follow a stream in bounded memory, their scorers, and objectives."""

from skonline import _persistence
from skonline.metrics._areas import StreamingPRAUC, StreamingROCAUC
from skonline.metrics._confusion import (
    StreamingBalancedAccuracy,
    StreamingConfusionNorm,
    confusion_norm,
)
from skonline.metrics._counts import (
    StreamingAlertRate,
    StreamingFScore,
    StreamingPrecision,
    StreamingRecall,
)
from skonline.metrics._log_loss import StreamingLogLoss
from skonline.metrics._objectives import FBeta, RecallAtAlertRate, RecallAtFPR, RecallAtPrecision
from skonline.metrics._scorers import get_scorer, make_streaming_scorer

__all__ = [
    "FBeta",
    "RecallAtAlertRate",
    "RecallAtFPR",
    "RecallAtPrecision",
    "StreamingAlertRate",
    "StreamingBalancedAccuracy",
    "StreamingConfusionNorm",
    "StreamingFScore",
    "StreamingLogLoss",
    "StreamingPRAUC",
    "StreamingPrecision",
    "StreamingROCAUC",
    "StreamingRecall",
    "confusion_norm",
    "get_scorer",
    "make_streaming_scorer",
]


def __getattr__(name: str) -> object:
    return _persistence.find_stored_name(__name__, name)
