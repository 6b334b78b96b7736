"""The census: does what a model claims of itself hold on real tables that nobody chose? Exits 1 if a case fails."""

import argparse
import sys
from collections import defaultdict

import numpy as np
from by_lot import RISKS, judge_risk
from cases import Case, Table, draw_case, tables
from joblib import Parallel, delayed
from models import MODELS
from panels import draw_panel, judge_panel
from totals import judge_totals
from verdicts import Verdict, judge

LEAST_RATIO = 0.5  # of a baseline's loss: a table with no noise must not carry the mean
# One small case says little, but many do. The mean coverage must reach this, to within two standard errors.
LEAST_MEAN_COVERAGE = 0.89
SERIES = "series"  # the automatic forest with a time, which has cases of its own
TOTALS = {"totals-of-rows": False, "totals-of-units": True}
NAMES = [*MODELS, *RISKS, *TOTALS, SERIES]


def verdict_of(case: Case, name: str) -> Verdict | None:
    if name in RISKS:
        return judge_risk(case, name)
    return judge_totals(case, TOTALS[name]) if name in TOTALS else judge(case, MODELS[name])


def verdicts_of(table: Table, draw: int, names: list[str]) -> list[tuple[str, str, Verdict]]:
    case = draw_case(table, draw)
    if case is None:
        return []
    found = (verdict_of(case, name) for name in names)
    return [(name, case.name, verdict) for name, verdict in zip(names, found, strict=True) if verdict is not None]


def verdicts_in_time(table: Table, draw: int) -> list[tuple[str, str, Verdict]]:
    panel = draw_panel(table, draw)
    if panel is None:
        return []
    of_rows, of_totals = judge_panel(panel)
    return [(SERIES, panel.name, of_rows), ("totals-of-series", panel.name, of_totals)]


def falls_short(verdicts: list[Verdict]) -> bool:
    coverages = np.array([verdict.coverage for verdict in verdicts])
    return bool(np.mean(coverages) + 2 * np.std(coverages) / np.sqrt(len(coverages)) < LEAST_MEAN_COVERAGE)


def summary(name: str, verdicts: list[Verdict]) -> str:
    coverages = np.array([verdict.coverage for verdict in verdicts])
    losses = np.maximum([verdict.loss for verdict in verdicts], LEAST_RATIO)
    cells = [
        name,
        len(verdicts),
        sum(bool(verdict.faults) for verdict in verdicts),
        sum(verdict.was_warned for verdict in verdicts),
        f"{np.nanmean(coverages):.1%}",
        f"{np.nanquantile(coverages, 0.05):.0%}",
        f"{np.exp(np.nanmean(np.log(losses))):.3f}" if np.isfinite(losses).any() else "",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, help="only the first so many")
    parser.add_argument("--draw", type=int, default=0, help="another number gives other targets and columns")
    parser.add_argument("--models", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--warned", action="store_true", help="also list the cases in which a model warned of itself")
    options = parser.parse_args()

    names = [name for name in options.models if name != SERIES]
    tasks = [delayed(verdicts_of)(table, options.draw, names) for table in tables()[: options.tables] if names]
    if SERIES in options.models:  # a single series is a small table
        tasks += [delayed(verdicts_in_time)(table, options.draw) for table in tables(100, 2)[: options.tables]]
    by_model, alarms = defaultdict(list), {}
    for found in Parallel(n_jobs=-1, return_as="generator")(tasks):
        for name, title, verdict in found:
            by_model[name].append(verdict)
            if name in MODELS:
                alarms[title] = alarms.get(title, False) or verdict.raised_alarm
            if verdict.faults or (options.warned and verdict.was_warned):
                said = "; ".join(verdict.faults) or f"warns, and covers {verdict.coverage:.0%}"
                print(f"{name} on {title}: {said}", flush=True)

    print("\n| model | cases | failures | warned | mean coverage | fifth percentile | loss over the best baseline's |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in (name for name in [*options.models, "totals-of-series"] if name in by_model):
        print(summary(name, by_model[name]))
    print(f"\n{sum(alarms.values())} of {len(alarms)} cases were warned of numbers far outside training.")
    short = [name for name, verdicts in by_model.items() if falls_short(verdicts)]
    if short:
        print(f"The mean coverage falls short for {', '.join(short)}.")
    return int(bool(short) or any(verdict.faults for verdicts in by_model.values() for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
