"""Displays of streams and models. Drawing them needs matplotlib, the ``plot`` extra."""

from skonline.plot._costs import CostDisplay
from skonline.plot._curves import StreamingPRDisplay, StreamingROCDisplay
from skonline.plot._detector import DetectorDisplay
from skonline.plot._features import FeatureImportanceDisplay, SelectedFeaturesDisplay
from skonline.plot._prequential import PrequentialDisplay

__all__ = [
    "CostDisplay",
    "DetectorDisplay",
    "FeatureImportanceDisplay",
    "PrequentialDisplay",
    "SelectedFeaturesDisplay",
    "StreamingPRDisplay",
    "StreamingROCDisplay",
]
