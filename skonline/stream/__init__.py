"""Pipelines, evaluation and parameter search for any estimator that has ``partial_fit``."""

from skonline import _persistence
from skonline.stream._pipeline import StreamPipeline, make_stream_pipeline
from skonline.stream._search import PrequentialSearchCV
from skonline.stream._validate import prequential_validate

__all__ = ["PrequentialSearchCV", "StreamPipeline", "make_stream_pipeline", "prequential_validate"]


def __getattr__(name: str) -> object:
    return _persistence.find_stored_name(__name__, name)
