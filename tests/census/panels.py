"""Series that nobody chose: the real tables that have a time, each with a target and a horizon drawn by lot."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from cases import LEAST_TARGET_VALUES, Table, frame_of
from scipy.stats import t as student
from totals import are_inside
from verdicts import ERRORS, LEAST_COVERAGE, LEVELS, MOST_LOSS, Mean, Verdict, is_short, pinball

from pyfast import AutoForestRegressor

LEAST_TIMES = 30
MOST_SERIES = 60
MOST_TIMES = 1500
N_ORIGINS = 5
CONFIDENCE = 0.995  # that a limit was passed, by Student's t
MOST_IMBALANCE = 0.1  # of the outcomes' sum, for a target that is never negative

_TIME = re.compile(r"(date|time|year|month|week|quarter|period)", re.IGNORECASE)
_SEASONS = {1: 7, 7: 52, 28: 12, 30: 12, 31: 12, 91: 4, 92: 4}  # by the days in a step


@dataclass(frozen=True)
class Panel:
    """`rows` has the columns series, time, step and y. The steps number the table's times."""

    name: str
    rows: pd.DataFrame
    season: int
    horizon: int
    seed: int


def _times(column: pd.Series) -> pd.Series | None:
    """Return the numbers or ISO dates, if most of their gaps are alike."""
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
    gaps = column.dropna().drop_duplicates().sort_values().diff().dropna()
    is_even = len(gaps) >= LEAST_TIMES and gaps.median() and (abs(gaps / gaps.median() - 1) < 0.15).mean() > 0.75
    return column if is_even and column.notna().all() else None


def _keys(frame: pd.DataFrame, times: pd.Series) -> pd.Series | None:
    """Return a constant, or else the first column, that has one row to a time and fills most of them."""
    for keys in [pd.Series("all", frame.index), *(frame[name].astype(str) for name in frame if name != times.name)]:
        is_filled = len(frame) >= 0.6 * keys.nunique() * times.nunique()
        if is_filled and not pd.DataFrame({"key": keys, "time": times}).duplicated().any():
            return keys
    return None


def draw_panel(table: Table, draw: int) -> Panel | None:
    """Return None unless the table is a panel, with a number that changes within its series."""
    lot = np.random.default_rng([table.number, draw])
    frame = frame_of(table)
    clocks = (_times(frame[name]) for name in frame if _TIME.search(name))
    found = ((times, _keys(frame, times)) for times in clocks if times is not None)
    times, keys = next((pair for pair in found if pair[1] is not None), (None, None))
    if times is None:
        return None
    numbers = frame.select_dtypes("number")
    is_target = (numbers.groupby(keys).nunique().median() >= LEAST_TARGET_VALUES) & (
        numbers.count() >= 0.8 * len(frame)
    )
    if not (targets := [name for name in numbers.columns[is_target] if not _TIME.search(name)]):
        return None
    target = lot.choice(targets)
    rows = pd.DataFrame({"series": keys, "time": times, "step": times.rank(method="dense"), "y": frame[target]})
    is_kept = keys.isin(lot.permutation(keys.unique())[:MOST_SERIES]) & (rows["step"] > times.nunique() - MOST_TIMES)
    rows = rows[is_kept].dropna().sort_values(["series", "step"], ignore_index=True)
    step = times.drop_duplicates().sort_values().diff().median()
    season = _SEASONS.get(step.days, 1) if isinstance(step, pd.Timedelta) else round(1 / step) if step < 1 else 1
    horizon = int(lot.integers(1, min(30, max(1, rows["step"].nunique() // (3 * N_ORIGINS))) + 1))
    name = f"{table.package}/{table.item}: {target} of {rows['series'].nunique()} series, {horizon} ahead"
    return Panel(name, rows, season, horizon, draw)


def seasonal_naive(past: pd.DataFrame, new: pd.DataFrame, season: int) -> np.ndarray:
    """Return each series' latest value in the same phase, plus the quantiles of its own changes over as many steps."""
    values = {name: own.set_index("step")["y"] for name, own in past.groupby("series")}
    found = []
    for name, step in zip(new["series"], new["step"], strict=True):
        own = values[name]
        in_phase = own.index[(step - own.index) % season == 0]
        last = (in_phase if len(in_phase) else own.index)[-1]
        changes = (own - own.set_axis(own.index + (step - last))).dropna()
        found.append(own[last] + (np.quantile(changes, LEVELS) if len(changes) else 0 * LEVELS))
    return np.array(found)


def _forecasts(panel: Panel) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows of the last few horizons, each judged by a model that was fitted before it; and the share of the
    totals of each series and of each step that each origin covers."""
    rows, found, totals = panel.rows, [], []
    for origin in rows["step"].max() - panel.horizon * np.arange(N_ORIGINS, 0, -1):
        past = rows[rows["step"] <= origin]
        new = rows[rows["step"].between(origin + 1, origin + panel.horizon) & rows["series"].isin(past["series"])]
        if len(new):
            model = AutoForestRegressor(time_column="time", horizon=panel.horizon, random_state=panel.seed)
            model.set_params(absent_rows="unknown").fit(past[["series", "time"]], past["y"])
            forecast, y = model.predict_distribution(new[["series", "time"]]), new["y"].to_numpy(float)
            quantiles, rounding = forecast.ppf(LEVELS), 1e-6 * rows["y"].std()
            is_inside = (quantiles[:, 0] - rounding <= y) & (y <= quantiles[:, -1] + rounding)
            losses = {"loss": pinball(quantiles, y), "naive": pinball(seasonal_naive(past, new, panel.season), y)}
            found.append(new.assign(origin=origin, mean=forecast.mean(), is_inside=is_inside, **losses))
            by = (new[name].factorize()[0] for name in ("series", "step"))
            totals.append([are_inside(model, new[["series", "time"]], y, groups).mean() for groups in by])
    return pd.concat(found), pd.DataFrame(totals, columns=["over time", "over series"])


def _judge_totals(covered: pd.DataFrame) -> Verdict:
    """One shock may take all of an origin's totals, so each origin counts as one outcome."""
    faults = [f"covers {share:.0%} {kind}" for kind, share in covered.mean().items() if is_short(share, len(covered))]
    return Verdict(covered.mean(axis=None), faults=faults)


def judge_panel(panel: Panel) -> tuple[Verdict, Verdict]:
    """Return the verdicts on its rows and on its totals. Errors are alike within an origin and within a series, so the
    wider of those margins counts."""
    try:
        with warnings.catch_warnings(action="ignore"):
            rows, totals = _forecasts(panel)
    except Exception as error:
        return Verdict(faults=[f"raises {error!r}"]), Verdict()

    def margin(values: pd.Series) -> float:
        means = (Mean.of(values.to_numpy(float), rows[name].to_numpy()) for name in ("origin", "series"))
        several = [own for own in means if own.count >= 2]
        return max(
            (student.ppf(CONFIDENCE, own.count - 1) * np.sqrt(own.variance / (1 - 1 / own.count)) for own in several),
            default=np.inf,
        )

    rounding = 1e-6 * panel.rows["y"].std()
    verdict = Verdict(rows["is_inside"].mean(), (rows["loss"].mean() + rounding) / (rows["naive"].mean() + rounding))
    by_chance = ERRORS * np.sqrt(0.9 * 0.1 / rows.groupby(["origin", "series"]).ngroups)
    if verdict.coverage < LEAST_COVERAGE - max(margin(rows["is_inside"]), by_chance):
        verdict.faults.append(f"covers {verdict.coverage:.0%}")
    errors = rows["mean"] - rows["y"]
    if (
        panel.rows["y"].min() >= 0
        and abs(errors.mean()) > MOST_IMBALANCE * rows["y"].mean() + margin(errors) + rounding
    ):
        verdict.faults.append(f"its means are {rows['mean'].mean():.3g}, where the outcomes are {rows['y'].mean():.3g}")
    if (excess := rows["loss"] - MOST_LOSS * rows["naive"]).mean() > margin(excess) + rounding:
        verdict.faults.append(f"its loss is {verdict.loss:.2f} of seasonal naive's")
    return verdict, _judge_totals(totals)
