"""Metrics that follow a stream in bounded memory, their scorers, and objectives."""

from skonline.metrics._objectives import FBeta, RecallAtPrecision

__all__ = ["FBeta", "RecallAtPrecision"]
