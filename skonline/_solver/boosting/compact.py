"""All that a boosted model needs to predict: its trees, and each category's statistics."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..storage import export
from .categories import FIRST_SLOT, Vocabulary, export_vocabulary, restore_vocabulary
from .features import Layout, Rows, Schema
from .forest import export_forest, restore_forest
from .learner import BoostLearner
from .predictor import Described, Predictor, describe


class CompactModel(NamedTuple):
    predictor: Predictor
    vocabulary: Vocabulary  # empty for a column that no tree tests
    statistics: np.ndarray  # by part (the frequency, then each rate) and slot

    @classmethod
    def of(cls, learner: BoostLearner) -> Self:
        predictor = learner.predictor()
        tested = predictor.tested_columns()[predictor.forest.thresholds < np.inf]
        slots, vocabulary = list(range(FIRST_SLOT)), {}
        for column, slot_of in learner.categories.vocabulary.items():
            kept = slot_of if column in tested else {}
            vocabulary[column] = {key: slot for slot, key in enumerate(kept, len(slots))}
            slots += kept.values()
        return cls(predictor, vocabulary, learner.statistics(np.array(slots, np.uint32)))

    def describe(self, X: Rows) -> Described:
        return describe(X, self.vocabulary, lambda slots: self.statistics.take(slots, axis=1))

    def export(self) -> dict[str, Any]:
        layout, forest, intercept = self.predictor
        return {
            "schema": export(layout.schema),
            "rated_classes": layout.rated,
            "forest": export_forest(forest),
            "intercept": intercept,
            "vocabulary": export_vocabulary(self.vocabulary),
            "statistics": self.statistics,
        }

    @classmethod
    def restore(cls, exported: dict[str, Any], schema: Schema) -> Self:
        layout = Layout(schema, exported["rated_classes"])
        forest = restore_forest(exported["forest"])
        predictor = Predictor(layout, forest, exported["intercept"])
        return cls(predictor, restore_vocabulary(exported["vocabulary"]), exported["statistics"])
