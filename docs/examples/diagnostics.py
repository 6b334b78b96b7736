import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

import pyfast
from pyfast import plot

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
forecast = pyfast.DistributionForestRegressor(random_state=0).fit(X, y).oob_distribution()

axes = plt.figure(figsize=(8, 7), layout="constrained").subplot_mosaic("aa;bc")
plot.fan_chart(forecast, y, ax=axes["a"])
plot.pit_histogram(y, forecast, random_state=0, ax=axes["b"])
plot.calibration_curve(y, forecast, random_state=0, ax=axes["c"])
plot.tree(pyfast.DistributionTreeRegressor(max_leaf_nodes=6).fit(X, y))
