"""The clusterers as scikit-learn estimators whose `fit` takes must-links and cannot-links."""
