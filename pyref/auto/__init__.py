"""The four automatic models. Each gives a row a whole discrete distribution, whose quantile at the level τ is Q(τ).

**Tabular** (`tabular/fit.py`). A weighted average of quantile functions, Q = Σ aₘ·Qₘ. Its members are quantile
regression forests, and a location–scale model y = μ(x) + σ(μ(x))·ε(x). The location μ is a stack of an additive model,
gradient boosting, a chain of forests and a Gaussian process, and ε is a forest of the scaled held-out residuals.

**Series** (`series/fit.py`). A forecast combination of classical methods, with weights that vary with the horizon,
plus a scale times a forest of the scaled errors of rolling-origin back-tests, which all series share. A second such
member forecasts the residuals of a regression on the covariates.

**Events** (`events/fit.py`). A frequency–severity model, E[y] = exposure·λ(x)·s(x), with each rate a stack of Poisson
regressions. Counts are negative binomial, and costs have a hurdle distribution with a Pareto tail.

**Survival** (`survival/fit.py`). A Cox model whose hazard ratio is such a stack, blended with the Kaplan–Meier curve
of a row's neighbours in a forest of log-rank scores.

`choose.py` says which of the first three a table gets. They are built from the same stages, to be read in this order:

- `problem/`: the task, the target with its loss and link, folds, units, outliers, and the forests' settings.
- `scoring/`: the held-out record, and the weights that are chosen from it.
- `learners/`: the regressions that forecast a location, and their stack.
- `adjust/`: the maps of distributions that are learned from a held-out record.
- `totals/`: the Gaussian copulas that join rows.

Five words recur. A *centre* is a point forecast of the target's location, and a *learner* is a method that fits one.
A *member* forecasts whole distributions, and a *blend* averages the members' quantile functions. A *unit* is a cluster
of rows, such as one patient's, that is always held out whole.

Forests, scales and forecasts are exact. The regressions, and the scores that choose among things, are in floats. These
are the models of small tables. On a large one, `pyfast` subsamples the rows of some steps.
"""
