"""Each line of docs/migrating.md, beside the library that it names. Only `make test-peers` runs it."""

import inspect

import numpy as np
import pandas as pd
import pytest
from mapie import regression as mapie
from mapie.metrics.regression import regression_coverage_score, regression_mean_width_score
from quantile_forest import ExtraTreesQuantileRegressor, RandomForestQuantileRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, LeaveOneOut

from pyfast import ConformalRegressor, DistributionForestRegressor, JointForestRegressor, metrics
from support.data import numbers

(X, y), (C, c), (Z, z) = numbers(300), numbers(199, seed=1), numbers(1000, seed=2)
LEVELS = [0.1, 0.5, 0.9]


def default(function, name):
    return inspect.signature(function).parameters[name].default


class TestQuantileForest:
    theirs = RandomForestQuantileRegressor(random_state=0).fit(X, y)
    ours = DistributionForestRegressor(min_samples_leaf=2, random_state=0).fit(X, y)  # small leaves, as theirs are

    def test_the_forests_and_their_samples(self):
        extra = ExtraTreesQuantileRegressor(random_state=0).fit(X, y)
        assert (self.theirs.bootstrap, self.theirs.max_samples, extra.bootstrap) == (True, None, False)
        for theirs, options in [
            (self.theirs, {}),
            (self.theirs, {"bootstrap": True, "max_samples": 1.0}),
            (extra, {"splitter": "random", "max_samples": 1.0}),
        ]:
            ours = DistributionForestRegressor(random_state=0, **options).fit(X, y)
            losses = [metrics.pinball_loss(z, one.predict(Z, quantiles=LEVELS), LEVELS) for one in (ours, theirs)]
            assert losses[0] < 1.1 * losses[1]

    def test_the_shapes_of_quantiles(self):
        def shapes(model):
            return [model.predict(Z, quantiles=asked).shape for asked in (LEVELS, [0.5], 0.5)]

        assert shapes(self.theirs) == [(1000, 3), (1000,), (1000,)]
        assert shapes(self.ours) == [(1000, 3), (1000, 1), (1000,)]

    def test_predict_is_their_median_and_our_mean(self):
        assert np.array_equal(self.theirs.predict(Z), self.theirs.predict(Z, quantiles=0.5))
        assert self.ours.predict(Z) == pytest.approx(self.ours.predict_distribution(Z).mean())

    def test_out_of_bag_quantiles(self):
        both = self.theirs.predict(X, quantiles=LEVELS, oob_score=True), self.ours.oob_distribution().ppf(LEVELS)
        assert metrics.pinball_loss(y, both[0], LEVELS) == pytest.approx(metrics.pinball_loss(y, both[1], LEVELS), 0.1)

    def test_leaves_ranks_and_interpolation_on_one_leaf(self):
        same, tied = np.zeros((5, 1)), np.array([1.0, 2, 2, 3, 8])
        theirs = RandomForestQuantileRegressor(1, bootstrap=False, max_samples_leaf=None).fit(same, tied)
        ours = DistributionForestRegressor(1, max_samples=1.0).fit(same, tied)
        assert ours.predict_distribution(same).cdf(tied) == pytest.approx(theirs.quantile_ranks(same, tied, "weak"))
        assert ours.predict(same[:1], quantiles=0.9) == 8 > theirs.predict(same[:1], quantiles=0.9)
        assert (default(type(theirs), "max_samples_leaf"), default(theirs.predict, "weighted_leaves")) == (1, False)
        rows, counts = np.transpose(theirs.proximity_counts(same[:1])[0])
        assert ours.predict_weights(same[:1]).toarray()[0, rows] == pytest.approx(counts / counts.sum())

    def test_several_targets(self):
        Y = np.column_stack([y, -y])
        theirs, ours = RandomForestQuantileRegressor(5).fit(X, Y), JointForestRegressor(5).fit(X, Y)
        assert theirs.predict(Z, quantiles=LEVELS).shape == ours.predict(Z, quantiles=LEVELS).shape

    def test_only_ours_takes_labels(self):
        table = pd.DataFrame({"kind": np.where(X[:, 0] > 0.5, "high", "low")})
        DistributionForestRegressor(5).fit(table, y)
        with pytest.raises(ValueError, match="could not convert"):
            RandomForestQuantileRegressor(5).fit(table, y)


class TestMapie:
    line = LinearRegression().fit(X, y)

    def test_a_split_is_prefit_there_and_not_here(self):
        assert (default(mapie.SplitConformalRegressor, "prefit"), default(ConformalRegressor, "prefit")) == (
            True,
            False,
        )
        points, intervals = mapie.SplitConformalRegressor(self.line).conformalize(C, c).predict_interval(Z)
        ours = ConformalRegressor(self.line, prefit=True).conformalize(C, c)
        assert ours.predict_interval(Z) == pytest.approx(intervals[:, :, 0])
        assert ours.predict(Z) == pytest.approx(points)

    def test_fit_and_then_conformalize(self):
        theirs = mapie.SplitConformalRegressor(LinearRegression(), prefit=False).fit(X, y).conformalize(C, c)
        ours = ConformalRegressor(LinearRegression().fit(X, y), prefit=True).conformalize(C, c)
        assert ours.predict_interval(Z) == pytest.approx(theirs.predict_interval(Z)[1][:, :, 0])

    def test_several_levels(self):
        theirs = mapie.SplitConformalRegressor(self.line, [0.5, 0.8]).conformalize(C, c).predict_interval(Z)[1]
        ours = ConformalRegressor(self.line, prefit=True).conformalize(C, c)
        assert np.stack([ours.predict_interval(Z, level) for level in (0.5, 0.8)], axis=2) == pytest.approx(theirs)

    def test_conformalized_quantiles_with_one_correction_and_with_two(self):
        models = {
            level: GradientBoostingRegressor(loss="quantile", alpha=level, max_depth=1, random_state=0).fit(X, y)
            for level in (0.05, 0.95, 0.5)
        }

        class Three:
            def predict_quantiles(self, X, levels):
                return np.column_stack([models[round(level, 2)].predict(X) for level in levels])

        theirs = mapie.ConformalizedQuantileRegressor([*models.values()], prefit=True).conformalize(C, c)
        ours = ConformalRegressor(Three(), prefit=True).conformalize(C, c)
        points, symmetric = theirs.predict_interval(Z, symmetric_correction=True)
        # Their threshold is up to one rank higher than the guarantee needs.
        assert ours.predict_interval(Z) == pytest.approx(symmetric[:, :, 0], abs=0.05)
        assert ours.predict(Z, quantiles=0.5) == pytest.approx(points)
        ends = [ours.predict_interval(Z, 0.95, side=side)[:, k] for k, side in enumerate(["lower", "upper"])]
        assert np.column_stack(ends) == pytest.approx(theirs.predict_interval(Z)[1][:, :, 0], abs=0.1)

    def test_cross_conformal(self):
        theirs = mapie.CrossConformalRegressor(LinearRegression(), method="plus", cv=LeaveOneOut())
        ours = ConformalRegressor(LinearRegression(), calibration="cross", cv=39).fit(X[:39], y[:39])
        expected = theirs.fit_conformalize(X[:39], y[:39]).predict_interval(Z)[1][:, :, 0]
        assert ours.predict_interval(Z) == pytest.approx(expected)

    def test_their_groups_feed_the_splitter_as_our_units_do_and_our_groups_are_each_calibrated(self):
        site = np.arange(195) % 39
        theirs = mapie.CrossConformalRegressor(LinearRegression(), cv=GroupKFold(39))
        expected = theirs.fit_conformalize(X[:195], y[:195], groups=site).predict_interval(Z)[1][:, :, 0]
        ours = ConformalRegressor(LinearRegression(), calibration="cross", cv=39, unit_column=3)
        found = ours.fit(np.column_stack([X[:195], site]), y[:195]).predict_interval(Z)
        assert 1 <= metrics.mean_width(found) / metrics.mean_width(expected) < 1.15
        assert "groups" not in inspect.signature(theirs.predict_interval).parameters
        with pytest.raises(ValueError, match="needs groups"):
            ConformalRegressor(LinearRegression()).fit(X, y, groups=X[:, 0] > 0.5).predict_interval(Z)

    def test_the_jackknife_after_bootstrap(self):
        theirs = mapie.JackknifeAfterBootstrapRegressor(LinearRegression(), random_state=0).fit_conformalize(X, y)
        ours = ConformalRegressor(calibration="oob", random_state=0).fit(X, y)
        for intervals in theirs.predict_interval(Z)[1][:, :, 0], ours.predict_interval(Z):
            assert metrics.coverage(z, intervals) == pytest.approx(0.9, abs=0.05)

    def test_adaptive_intervals_may_be_infinite_there_and_not_here(self):
        theirs = mapie.TimeSeriesRegressor(self.line, method="aci", cv="prefit").fit(C, c)
        theirs.adapt_conformal_inference(Z[:30], z[:30] + 50, gamma=0.05, confidence_level=0.9)
        assert np.isinf(theirs.predict(Z, confidence_level=0.9, allow_infinite_bounds=True)[1]).all()
        ours = ConformalRegressor(self.line, prefit=True).conformalize(C, c).update(Z[:30], z[:30] + 50)
        assert np.isfinite(ours.predict_interval(Z)).all()

    def test_the_metrics(self):
        intervals = mapie.SplitConformalRegressor(self.line).conformalize(C, c).predict_interval(Z)[1]
        assert metrics.coverage(z, intervals[:, :, 0]) == pytest.approx(regression_coverage_score(z, intervals)[0])
        assert metrics.mean_width(intervals[:, :, 0]) == pytest.approx(regression_mean_width_score(intervals)[0])
