"""A model in MLflow's registry format, in a local folder."""

import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow.sklearn
import numpy as np
from numpy.testing import assert_array_equal

import pyfast


def test_mlflow_saves_a_model_by_default_with_skops(tmp_path):
    X = np.random.default_rng(0).random((200, 2))
    model = pyfast.AutoForestRegressor(random_state=0).fit(X, X[:, 0] + X[::-1, 1])
    trusted = ["pyfast.AutoForestRegressor"]  # MLflow asks this of every library but scikit-learn
    mlflow.sklearn.save_model(model, tmp_path / "model", skops_trusted_types=trusted, pip_requirements=[])
    assert (tmp_path / "model" / "model.skops").exists()
    loaded = mlflow.sklearn.load_model(str(tmp_path / "model"))
    assert_array_equal(loaded.predict_quantiles(X, [0.1, 0.9]), model.predict_quantiles(X, [0.1, 0.9]))
