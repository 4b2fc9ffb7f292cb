"""The one backend of all estimators. It knows nothing of scikit-learn and trusts its input."""
