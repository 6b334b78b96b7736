"""How the automatic models of format version 3 become those of version 4. They keep their rows and exact leaves.

Version 3 could also hold the automatic forests of versions 1 and 2 as they were, so their leak is removed here. No
earlier version kept the outcomes beside its held-out forecasts, so those are NaN in the record.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._auto.adjust.adjustment import Adjustment
from .._auto.adjust.recalibration import Recalibration
from .._auto.adjust.small_sample import SmallSample
from .._auto.adjust.support import Support, confining
from .._auto.adjust.tails import Tails
from .._auto.adjust.unfamiliar import Unfamiliar
from .._auto.choices import Choices
from .._auto.events.forms import totals_of
from .._auto.events.model import EventModel
from .._auto.learners.forest import Forest, Member
from .._auto.learners.scale import Scale
from .._auto.learners.stack import Stack
from .._auto.learners.tree_sum import TreeSum, ValuedTree
from .._auto.model import Record
from .._auto.problem.features import Features
from .._auto.scoring.held_out import LOSS_WORDS, HeldOut
from .._auto.series.combination import Combination
from .._auto.series.fit import importances_of
from .._auto.series.global_model import GlobalModel
from .._auto.series.inputs import N_TRAITS
from .._auto.series.model import SeriesModel
from .._auto.series.past import BASE_FORECASTS
from .._auto.survival import fit as survival
from .._auto.survival.effects import TimeEffects
from .._auto.survival.model import SurvivalModel
from .._auto.tabular.centred import Centred
from .._auto.tabular.isotonic import Curve, Isotonic, curves_of
from .._auto.tabular.model import TabularModel, comparable_rows
from .._base.format import Fields
from .._base.native import Array
from .._base.stored import Stored, frozen, recorded, require
from .._encoding.schema import Encoded
from .._forecasts import wrappers
from .._forecasts.arithmetic import Arithmetic
from .._forecasts.blends import blended
from .._forecasts.curves import Baseline, Curves
from .._forecasts.distributions import Distributions
from .._forecasts.maps import Affine, Confined
from .._forecasts.mixture import OutOfBag
from .._forecasts.tails import TAIL
from .._trees.filled import Ensemble, Tree
from . import leak
from .retired import Retired, fields_of
from .second_release import NoCopula
from .second_series import SecondSeriesModel

RETIRED = (
    *("Cells", "Report", "Blend", "Centred", "Isotonic", "Tails", "Pricing", "Outlook", "Follower", "Backtests"),
    "Baseline",
    *("FirstCentre", "FirstMember", "SecondCentred", "SecondIsotonic", "SecondOutlook", "SecondBacktests"),
)

_CENTRES = {"factors": "Poisson additive", "boosted factors": "boosted additive", "log-boosted": "Poisson boosted"}
_MIGRATED = (
    "Release 0.2.0 or an earlier one fitted this model. Its leak was removed on loading, but the losses above still "
    "have it, and a new fit would forecast better."
)


def _route_rows(fields: Fields) -> Stored:
    """A forest could hold the training table in place of its rows' leaves."""
    targets = fields["targets"]
    x = fields_of(fields["cells"], "Cells")["x"]
    trees = []
    for partition, copies, seen in zip(fields["partition"], fields["copies"], fields["seen"], strict=True):
        cells = frozen(x, np.float64, (partition.n_features, len(targets.rows)))
        leaves = partition.apply(Encoded(cells.T), targets.rows)
        trees.append(Tree(partition, targets, leaves, copies, copies > 0 if seen is None else seen))
    return Ensemble(tuple(trees))


def _held_out(forecasts: Distributions, rows: Array | None = None, **more: Any) -> HeldOut:
    each = np.arange(len(forecasts))
    unknown = np.full(len(each), np.nan)
    return HeldOut(forecasts, unknown, unknown, np.ones(len(each)), each, each if rows is None else rows, **more)


def _choices(report: Any, stacks: dict[str, str], *notes: str) -> Choices:
    """`stacks` has each one's name, and the word that began the names of its centres."""
    old = fields_of(report, "Report")
    found = list[Any]()
    for what, start in stacks.items():
        own = [(name.removeprefix(start), *rest) for name, *rest in old["centres"] if name.startswith(start)]
        scores = tuple((name if what == "centre" else _CENTRES.get(name, name), *rest) for name, *rest in own)
        found += [(what, "absolute error" if what == "centre" else "deviance", scores)] if scores else []
    return Choices(old["members"], old["blend_loss"], tuple(found), old.get("settings", {}), notes)


# ---- The tabular model ----


def _member(piece: Any, plain: OutOfBag) -> tuple[Member, Distributions]:
    """Return the member, and its out-of-bag forecasts."""
    if type(piece) is OutOfBag:
        return Forest.of(piece), piece
    old = piece.fields
    if piece.name == "SecondIsotonic":
        curve = Curve(old["knots"], old["quantiles"])
        return leak.isotonic_without_leak(old["stack"], old["held_out"], curve, plain.ensemble.targets)
    if piece.name == "Isotonic":
        return Isotonic(old["stack"], old["curve"]), curves_of(old["targets"], old["held_out"], old["fold_of"])[1]
    trees, scale, centres = old["residuals"], old.get("scale"), old["held_out"]
    if piece.name == "SecondCentred":  # its last two features were the stack, and how far the centres disagreed
        trees, scale = leak.without_leak(trees.ensemble, trees.ensemble.n_features - 2, centres)
    factor = old.get("spread", 1.0)  # on the residuals; a new row's were multiplied by the sharpening too
    member = Centred(old["stack"], Scale(scale.knots, factor * old["sharpening"] * scale.sizes), Forest.of(trees))
    return member, Affine(trees, factor * scale.at(centres), centres)


def _tabular(fields: Fields, *notes: str) -> TabularModel:
    blend = fields_of(fields["blend"], "Blend")
    plain = blend["members"][blend["plain"]]
    members, forecasts = zip(*(_member(piece, plain) for piece in blend["members"]), strict=True)
    support = blend["support"]
    adjustments: list[Adjustment | None] = [blend["doubt"], blend.get("few_units"), support]
    if blend.get("tail", TAIL) != TAIL:
        adjustments.append(Recalibration(blend["tail"]))
    if blend.get("tails") is not None:
        tails = fields_of(blend["tails"], "Tails")
        adjustments.append(Tails(tails["lower"], tails["upper"], replace(support, point_masses=tails["atoms"])))
    weights = blend["weights"].tolist()
    held_out = _held_out(blended(forecasts.__getitem__, weights), guide=forecasts[blend["guide"]])
    return TabularModel(
        schema=fields["schema"],
        features=fields["features"],
        adjustments=tuple(each for each in adjustments if each is not None),
        importances=fields["importances"],
        marginal=plain.ensemble.targets,
        record=Record(held_out, len(held_out), *comparable_rows(forecasts, weights, plain), held_out.rows),
        members=members,
        weights=blend["weights"],
        plain=blend["plain"],
        guide=blend["guide"],
        copula=fields.get("copula", NoCopula()),
        choices=_choices(fields["findings"], {"centre": ""}, LOSS_WORDS, *notes),
    )


def _second_auto(fields: Fields) -> Stored:
    tabular = _tabular(fields, _MIGRATED)
    if fields.get("outlook") is None:
        return tabular
    old = fields_of(fields["outlook"], "SecondOutlook")
    tests = fields_of(old.pop("backtests"), "SecondBacktests")
    errors = old.pop("errors")
    record = recorded(tabular.record)
    rows = np.flatnonzero(tests["of_row"] >= 0)
    forecasts = Affine(errors, tests["scales"], tests["centres"]).take(tests["of_row"][rows])
    guide = fields_of(fields["blend"], "Blend")["members"][tabular.plain].take(rows)
    return SecondSeriesModel(
        **_shared(
            fields,
            (tabular.adjustment(Unfamiliar), tabular.adjustment(Support)),
            replace(record, held_out=_held_out(forecasts, rows, guide=guide)),
        ),
        errors=Forest.of(errors),
        **old,
        tabular=replace(tabular, record=None),
        by_centre=tests["by_centre"],
        by_horizon=tests["by_horizon"],
    )


def _first_centre(centre: Fields, n_features: int) -> TreeSum:
    """`values` had the nodes of one tree after another."""
    partitions = centre["partitions"]
    values = np.split(centre["values"], np.cumsum([len(each.nodes) for each in partitions], dtype=np.intp))
    trees = [ValuedTree(each.nodes, each.categories, own) for each, own in zip(partitions, values, strict=False)]
    return TreeSum.of(centre["base"], trees, n_features)


def _first_member(piece: Any, n_features: int) -> Stored:
    """A forest of the targets; or of the residuals from the mean of some centres, which was then its last feature."""
    member = fields_of(piece, "FirstMember")
    centres = [fields_of(centre, "FirstCentre") for centre in member["centres"]]
    if not centres:
        return leak.without_leak(member["ensemble"], n_features, None)[0]
    shares = np.full(len(centres), 1 / len(centres))
    stack = Stack(tuple(_first_centre(centre, n_features) for centre in centres), shares, -np.inf, np.inf)
    held_out = np.mean([centre["held_out"] for centre in centres], axis=0)
    trees, scale = leak.without_leak(member["ensemble"], n_features, held_out)
    fields = {"stack": stack, "held_out": held_out, "residuals": trees, "scale": scale, "sharpening": 1}
    return Retired("Centred", fields)


def _first_auto(fields: Fields) -> Stored:
    """The first member was plain, and said at which levels a forecast is zero if the model kept that mass."""
    d = len(fields["schema"].kinds)
    blend = {
        "members": tuple(_first_member(member, d) for member in fields["members"]),
        "weights": fields["weights"],
        "plain": 0,
        "guide": 0,
        "support": Support(fields["limits"][0], fields["limits"][1], None, np.zeros(int(fields["keeps_zero"]))),
        "doubt": Unfamiliar(np.zeros(d), np.zeros(d, bool), np.zeros(d, bool)),
    }
    report = Retired("Report", {"members": fields["report"], "centres": (), "blend_loss": fields["blend_loss"]})
    parts = {"features": Features(fields["schema"], ()), "blend": Retired("Blend", blend), "findings": report}
    return _tabular(fields | parts, _MIGRATED)


# ---- The other models ----


def _shared(fields: Fields, adjustments: tuple[Adjustment, ...], record: Record) -> Fields:
    """Return the fields that every model has."""
    same = {name: fields[name] for name in ("schema", "features", "importances")}
    return same | {"adjustments": adjustments, "marginal": record.forests[0].targets, "record": record}


def _recent(fields: Fields) -> Fields:
    """Only an autoregression reads the covariates and what they explained, and these models have none."""
    return fields | {"explained": np.zeros(len(fields["remainders"])), "covariates": np.empty((len(fields["y"]), 0))}


def _state(fields: Fields) -> Fields:
    return fields | {"attributes": (), "last_rows": np.empty((len(fields["was_fitted"]), 0)), "absent_is_zero": False}


def _series(fields: Fields) -> Stored:
    """Its importances were those of its fallback, which must now stand for the covariate model's."""
    fallback = _tabular(fields)
    old = fields_of(fields["outlook"], "Outlook")
    tests = fields_of(old["backtests"], "Backtests")
    members = []
    forecasts = []
    for piece, scales, centres in zip(old["followers"], tests["scales"], tests["centres"], strict=True):
        own = fields_of(piece, "Follower")
        forest = Forest.of(own["errors"])
        chosen = own["weights"], np.zeros(N_TRAITS), own["sizes"], 1.0, forest, own["sees_series"]
        members.append(Combination(own["effects"], None, BASE_FORECASTS, *chosen))
        forecasts.append(Affine(own["errors"], scales, centres))
    same = {name: old[name] for name in ("time_feature", "clock", "noise", "knots", "weights")}
    learned = GlobalModel(**same, members=tuple(members), tested_distance=old["reach"])
    blend = learned.blended(forecasts, tests["horizons"])
    held_out = _held_out(blend, tests["rows"], horizons=tests["horizons"], scales=tests["scales"][0])
    record = replace(recorded(fallback.record), held_out=held_out, n_rows=fields["n_rows"], sampled=fields["sampled"])
    correction = () if old["padding"] is None else (SmallSample(Scale(), old["padding"]),)
    importances = importances_of(learned, fields["importances"], fields["schema"].column_of)
    return SeriesModel(
        **_shared(fields | {"importances": importances}, (*correction, old["support"]), record),
        global_model=learned,
        state=fields["state"],
        fallback=replace(fallback, record=None),
        copula=old["copula"],
        by_horizon=tests["by_horizon"],
        fitted_categories=fields["fitted_labels"],
        form=fields["form"],
        episode=np.empty(0),
    )


def _events(fields: Fields) -> Stored:
    """The factors of the two rates are their usual values."""
    old = fields_of(fields["pricing"], "Pricing")
    held_out = _held_out(totals_of(old["laws"], fields["events"], fields["sizes"], np.ones(len(fields["sizes"]))))
    record = Record(held_out, len(held_out), (fields["forest"].ensemble,), np.ones(1), fields["sampled"])
    return EventModel(
        **_shared(fields, (old["doubt"], *confining(old["lattice"], old["low"], old["high"])), record),
        exposure=fields["exposure"],
        longest=old["longest"],
        frequency=old["frequency"],
        severity=old["size"],
        lift=Scale(),
        classes=None,
        families=(old["laws"],),
        wide=old["wide"],
        one_rate=(old["frequency"].factor, old["size"].factor),
        copula=fields["copula"],
        choices=_choices(
            fields["choices"], {"frequency": "frequency ", "severity": "size "}, LOSS_WORDS, *fields["words"]
        ),
    )


def _in_periods(piece: Any) -> tuple[Baseline, TimeEffects]:
    """A baseline had the power of the hazard ratio at each time."""
    old = dict(fields_of(piece, "Baseline"))
    powers = frozen(old.pop("powers"), np.float64)
    is_new = np.diff(powers, prepend=np.nan) != 0
    effects = TimeEffects(None, powers[None, is_new], np.zeros((2, is_new.sum())), np.ones(3))
    return Baseline(**old, periods=(is_new.cumsum() - 1).astype(np.uint32)), effects


def _curves(fields: Fields) -> Curves:
    baseline, effects = _in_periods(fields["baseline"])
    curves = Curves.of(baseline, fields["neighbours"], effects.hazard_ratios(np.empty(0), fields["ratios"]))
    return replace(curves, starts=fields.get("starts", curves.starts))


def _survival(fields: Fields) -> Stored:
    trees = fields["forest"]
    baseline, effects = _in_periods(fields["baseline"])
    held_out = _held_out(_curves({"baseline": fields["baseline"], "neighbours": trees, "ratios": fields["held_out"]}))
    return SurvivalModel(
        **_shared(fields, (), Record(held_out, len(held_out), (trees.ensemble,), np.ones(1), held_out.rows)),
        baseline=baseline,
        hazard_ratio=fields["ratio"],
        effects=effects,
        aft=None,
        entries=None,
        forest=Forest.of(trees),
        last=fields["last"],
        choices=_choices(fields["choices"], {"hazard ratio": ""}, survival.LOSS_WORDS, fields["words"]),
    )


def _convert_forecasts(fields: Fields) -> Fields:
    """A calibration holds forecasts by its model's old trees."""
    fit: Any = getattr(wrappers.core(fields["estimator"]), "_fit", None)
    fit = getattr(fit, "tabular", fit)
    if not isinstance(getattr(fit, "copula", None), NoCopula) or not isinstance(fields["forecasts"], Distributions):
        return fields
    return fields | {"forecasts": leak.converted(fields["forecasts"], fit.members)}


def _with_exact_leaves(fields: Fields) -> Stored:
    require(type(fields["ensemble"]) is Ensemble, "a member without trees")
    return leak.with_exact_leaves(fields["ensemble"])


def _shifted(fields: Fields) -> Stored:
    shift = fields["shift"]
    return Confined(Affine(fields["base"], np.ones(len(shift)), shift), fields["low"], fields["high"])


STEPS: dict[str, Callable[[Fields], Fields | Stored]] = {
    "Routed": _route_rows,
    "Forest": _with_exact_leaves,
    "Kernel": lambda fields: fields | {"is_on_rows": True},
    "Recent": _recent,
    "State": _state,
    "Shifted": _shifted,
    "Divided": lambda fields: Arithmetic.of(fields["base"], divisor=fields["divisor"]),
    "AutoFit": _tabular,
    "FirstAutoFit": _first_auto,
    "SecondAutoFit": _second_auto,
    "LaterFit": _series,
    "RateFit": _events,
    "Curves": _curves,
    "LifeFit": _survival,
    "Source": _convert_forecasts,
}
