"""The series model. `fit` and `global_model` state it. Its parts are read in this order.

- From a table to series: `keys`, `clock`, `cycles`, `panel`, `absent`, `episode`.
- The base forecasts of one series: `cleaning`, `seasons`, `smoothers`, `base_forecasts`; and of a young one, `pooled`.
- The covariate model: `trends`, `covariates`.
- The autoregression: `lags`, `autoregression`.
- The combination of all those: `backtests`, `noise`, `weights`, `inputs`, `error_forest`, `combination`.
- Series that are often zero: `intermittent`.
- The blend of the members, its adjustments, and new observations: `scoring`, `update`.
"""
