"""The estimators, one per file. This is the only layer that depends on scikit-learn."""
