"""scikit-learn estimators that learn from imbalanced streams in one pass."""
