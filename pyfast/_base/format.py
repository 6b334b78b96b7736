"""The names that model files and pickles use. They are promised; the names in the code are not.

To rename a class or a field, change only its side of the table. To change what is stored, see docs/architecture.md.
"""

from typing import Any

VERSION = 4

Fields = dict[str, Any]


class Piece:
    """The class that holds one kind of piece, the fields that have the same name in both, and those that do not."""

    def __init__(self, class_name: str, fields: str, **in_code: str) -> None:
        self.class_name = class_name
        self.in_code = {name: name for name in fields.split()} | in_code
        self._in_format = {code: name for name, code in self.in_code.items()}

    def read(self, fields: Fields) -> Fields:
        return {self.in_code[name]: value for name, value in fields.items()}

    def written(self, fields: Fields) -> Fields:
        return {self._in_format[name]: value for name, value in fields.items()}


_MODEL = "schema features adjustments importances marginal record"  # the fields that every automatic model has

PIECES = {
    # Tables and trees
    "Ensemble": Piece("Ensemble", "trees"),
    "Form": Piece("Form", "library time_type period types text"),
    "History": Piece("History", "n_rows n_lone latest ranges sources sketch", n_gaps="n_missing"),
    "Sketch": Piece("Sketch", "sums chance"),
    "Layout": Piece("Layout", "empty kinds"),
    "Leaves": Piece("Leaves", "values sizes steps roots"),
    "Loss": Piece("Loss", "criterion quantiles leave_one_out algorithm"),
    "Options": Piece(
        "Options",
        "loss max_features min_samples_leaf min_samples_split max_depth max_leaf_nodes splitter min_impurity_decrease "
        "ccp_alpha",
    ),
    "Partition": Piece("Partition", "lags features flags thresholds n_features", labels="categories"),
    "Ranges": Piece("Ranges", "ends", reach="margin"),
    "Schema": Piece(
        "Schema", "names names_are_text kinds levels zones history unit by_text codes digits", labels="categories"
    ),
    "Sharded": Piece("Sharded", "trees"),
    "Targets": Piece("Targets", "y w rows"),
    "Tree": Piece("Tree", "partition targets leaf_of copies seen"),
    "Values": Piece("Values", "y w"),
    # Forecasts
    "Above": Piece("Above", "base limits"),
    "Affine": Piece("Affine", "base scale shift"),
    "Anchored": Piece("PointMasses", "base guide", anchors="point_masses"),
    "Arithmetic": Piece("Arithmetic", "base steps"),
    "AtLeast": Piece("AtLeast", "base floors"),
    "AtMost": Piece("AtMost", "base ceilings"),
    "Average": Piece("Average", "parts weights"),
    "Confined": Piece("Confined", "base low high lattice"),
    "Events": Piece("Events", "means", laws="family"),
    "Gridded": Piece("Gridded", "values"),
    "Interleaved": Piece("Interleaved", "parts part_of"),
    "Lattice": Piece("Lattice", "origin step denominator"),
    "Laws": Piece("Family", "chances cells"),
    "Listed": Piece("Listed", "offsets values cumulative"),
    "Mapped": Piece("Mapped", "base function"),
    "Mixture": Piece("Mixture", "ensemble leaves pooled merges_ties"),
    "Negated": Piece("Negated", "base"),
    "Outcomes": Piece("Outcomes", "values names"),
    "Padded": Piece("Widened", "base size", padding="correction"),
    "Projected": Piece("Projected", "base values"),
    "Rounded": Piece("Rounded", "base lattice"),
    "Stretched": Piece("MovedLevels", "base tail"),
    "Successes": Piece("Successes", "means trials correlation"),
    "Tail": Piece("Tail", "chances excesses offset middle shape n_rows edge heavy", gauge="scale_chance"),
    "Tailed": Piece("Tailed", "base lower upper low high lattice", anchors="point_masses"),
    "UpperStretched": Piece("UpperStretched", "base pivot factor"),
    "OutOfBag": Piece("OutOfBag", "ensemble leaves"),
    "OnCurve": Piece("OnCurve", "curve centres"),
    "Tabulated": Piece("Tabulated", "base quantiles"),
    # What the automatic models share
    "Features": Piece("Features", "schema calendars"),
    "HeldOut": Piece("HeldOut", "forecasts y winsorised w units rows origins horizons scales guide strata"),
    "Record": Piece("Record", "held_out n_rows forests weights sampled"),
    "Report": Piece("Choices", "members blend_loss stacks settings notes"),
    # Learners
    "Additive": Piece("Additive", "basis slopes intercept"),
    "Basis": Piece("Basis", "ramp_features starts stops middles is_line indicator_features codes", units="lengths"),
    "Exponential": Piece("Exponential", "inner"),
    "Forest": Piece("Forest", "partitions leaves"),
    "Given": Piece("Given", "name model layout is_best"),
    "Inputs": Piece("Inputs", "numbers medians codes knots bent", label_features="category_features", spreads="sizes"),
    "Kernel": Piece("Kernel", "inputs shape map landmarks coefficients intercept is_on_rows"),
    "Scale": Piece("Scale", "knots sizes"),
    "Stack": Piece("Stack", "centres weights low high"),
    "Sum": Piece("Sum", "parts"),
    "TreeSum": Piece(
        "TreeSum", "base children tests numbers node_ends n_features", labels="categories", label_ends="category_ends"
    ),
    "Warp": Piece("Warp", "power shift"),
    "Warped": Piece("Warped", "inner warp"),
    "Words": Piece("Words", "feature terms frequencies slopes is_normalised offset usual_lengths least_share"),
    # Adjustments
    "Balance": Piece("Balance", "factor"),
    "Beyond": Piece("Beyond", "features signs ends lengths variances"),
    "Doubt": Piece("Unfamiliar", "variances texts novelty", gaps_are_new="missing_is_new", is_label="is_category"),
    "FewUnits": Piece("SmallSample", "scale", padding="correction"),
    "Groups": Piece("Groups", "key is_category steps size known variance scale"),
    "Novelty": Piece("Novelty", "variance scale beyond groups"),
    "Recalibration": Piece("Recalibration", "tail"),
    "StochasticRounding": Piece("StochasticRounding", "lattice"),
    "Stratified": Piece("Stratified", "by edges parts"),
    "Support": Piece("Support", "low high lattice", anchors="point_masses"),
    "Tails": Piece("Tails", "lower upper support"),
    # The tabular model
    "AutoFit": Piece("TabularModel", f"{_MODEL} members weights plain guide copula texts", findings="choices"),
    "Centred": Piece("Centred", "stack scale residuals"),
    "Curve": Piece("Curve", "knots quantiles"),
    "Isotonic": Piece("Isotonic", "stack curve"),
    # The event model
    "Rate": Piece("Rate", "stack usual factor power"),
    "Share": Piece("Share", "successes failures"),
    "BetaBinomial": Piece("BetaBinomial", "correlation"),
    "Classes": Piece("Classes", "centre edges factors"),
    "Ceiling": Piece("Ceiling", "ratio lattice"),
    "RateFit": Piece(
        "EventModel", f"{_MODEL} exposure longest frequency severity lift classes families wide one_rate copula choices"
    ),
    # The survival model
    "Aft": Piece("Aft", "stack unfamiliar"),
    "Baseline": Piece("Baseline", "times steps periods share watched in_seconds residuals aft_share"),
    "Curves": Piece("Curves", "baseline neighbours entries centres stretches starts", ratios="hazard_ratios"),
    "LifeFit": Piece(
        "SurvivalModel", f"{_MODEL} baseline effects aft forest entries last choices", ratio="hazard_ratio"
    ),
    "LogResiduals": Piece("LogResiduals", "knots log_odds scale least"),
    "TimeEffects": Piece("TimeEffects", "basis slopes knees bends"),
    # The series model
    "Autoregression": Piece("Autoregression", "lagging coefficients trees"),
    "Lagging": Piece("Lagging", "covariates sizes hinges hidden"),
    "Intermittent": Piece("Intermittent", "usual_size hidden outcomes"),
    "PooledSeasons": Piece("PooledSeasons", "as_ratio indices spreads"),
    "Clock": Piece("Clock", "kind zone start step seasons"),
    "Effect": Piece("CovariatePart", "centre is_log weight"),
    "Effects": Piece("CovariateModel", "parts limits"),
    "Follower": Piece(
        "Combination",
        "autoregression base_forecasts weights exponents sizes deviation_size errors sees_series",
        effects="covariate_model",
    ),
    "LaterFit": Piece(
        "SeriesModel",
        f"{_MODEL} state fallback copula by_horizon form episode",
        outlook="global_model",
        fitted_labels="fitted_categories",
    ),
    "Outlook": Piece(
        "GlobalModel",
        "time_feature clock noise knots weights pooled intermittent",
        followers="members",
        reach="tested_distance",
    ),
    "Noise": Piece("Noise", "error level power n_errors alpha", trust="credibility"),
    "Recent": Piece("Recent", "series times steps y w explained covariates", remainders="residuals"),
    "Series": Piece("Series", "features values keys"),
    "SeriesScales": Piece("SeriesScales", "sizes levels", softness="asinh_scale"),
    "State": Piece("State", "series recent span may_share_times was_fitted scales attributes last_rows absent_is_zero"),
    # Totals
    "RowCopula": Piece("RowCopula", "unit whole features starts variances"),
    "TimeCopula": Piece("TimeCopula", "longest power rate common step", lasting="persistent"),
    # Calibration
    "Calibration": Piece(
        "Calibration",
        "estimator method y_bounds sources labels grouper unit expects_later tracker by_text trained_on horizons "
        "digest",
    ),
    "Digest": Piece("Digest", "positions start ends"),
    "Positions": Piece("Positions", "levels offsets cumulative total"),
    "Recalibrated": Piece("Recalibrated", "base positions"),
    "SortedScores": Piece("SortedScores", "estimator scale tails groups scores masses"),
    "Source": Piece("Source", "estimator scale forecasts y groups masses"),
    "Tracker": Piece(
        "Tracker",
        "level no_width is_nonnegative least_width usual_error streak nearest drift lower upper",
        usual_say="usual_precision",
        say="precision",
    ),
    "UnitColumn": Piece("UnitColumn", "name position width hidden"),
    # The other fits and results
    "Allocation": Piece("Allocation", "leaves bound objective marginal_gains"),
    "Candidates": Piece("Candidates", "n_leaves loss penalty n_empty_leaves"),
    "ForestFit": Piece(
        "ForestFit", "schema ensemble aggregation importance_sums seed checksum min_samples_leaf growths"
    ),
    "Growth": Piece("Growth", "options size bootstrap honest is_chosen"),
    "JointFit": Piece("JointFit", "schema ensemble outcomes is_vector importances pooled"),
    "Rates": Piece("Rates", "probability difficulty exponent noise r_squared quality"),
    "RegionalFit": Piece(
        "RegionalFit", "schema tree gains root_loss options regions rates rule oracle proportional realised"
    ),
    "Selection": Piece("Selection", "index epsilon oracle_slack regret_bound"),
    "SingleFit": Piece("SingleFit", "schema tree gains root_loss options"),
    "TreeFit": Piece("TreeFit", "schema tree gains root_loss options seed subtree_leaves is_chosen"),
    "ValidatedFit": Piece(
        "ValidatedFit",
        "schema tree gains root_loss options selection candidates y_bounds bounds_given n_clipped delta sizes weighted",
    ),
    # Only loaded from earlier versions
    "Retired": Piece("Retired", "name fields"),
    "UniformTracker": Piece("UniformTracker", "level widths usual_errors drift lower upper"),
    "Anchor": Piece("Restart", "terms values step"),
    "AnchoredCentre": Piece("RestartedCentre", "centre is_log", anchor="restart"),
    "Widening": Piece("Widening", "coefficients longest power floor"),
    "SecondSeries": Piece("SecondSeries", "features sizes keys"),
    "SecondSeriesModel": Piece(
        "SecondSeriesModel",
        f"{_MODEL} tabular time_feature end series last_times centres weights limits widening errors by_centre "
        "by_horizon",
    ),
    "NoCopula": Piece("NoCopula", ""),
}

NAME_OF_CLASS = {piece.class_name: name for name, piece in PIECES.items()}
