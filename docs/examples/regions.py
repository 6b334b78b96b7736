"""The allocation of the example in allocation.md."""

import numpy as np
import pandas as pd

import pyfast.plot

rng = np.random.default_rng(0)
X = pd.DataFrame({"land": rng.choice(["plain", "hills", "alps"], 6000), "x": rng.random(6000)})
y = X["land"].map({"plain": 0, "hills": 2, "alps": 20}) * X["x"] + rng.normal(0, 0.1, 6000)
pyfast.plot.allocation(pyfast.RegionalTreeRegressor(36, region_column="land", random_state=0).fit(X, y))
