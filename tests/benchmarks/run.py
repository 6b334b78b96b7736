"""The benchmarks. Each part prints Markdown tables; run them on an idle machine."""

import argparse
import os
import pkgutil
import platform
import re
import warnings
from importlib.metadata import version
from pathlib import Path

from pyfast._base.native import lib

PARTS = {
    "speed": "speed.main",
    "waiting": "serving.waiting",
    "serving": "serving.main",
    "onnx": "exported.main",
    "scale": "scale.main",
    "tenfold": "tenfold.main",
    "large": "serving.large",
    "accuracy": "accuracy.main",
    "unseen": "accuracy.unseen",
    "defaults": "accuracy.defaults",
    "situations": "situations.main",
    "series": "series.main",
    "release": "release.main",
    "planning": "planning.main",
    "rates": "risks.rates",
    "durations": "risks.durations",
    "many-durations": "risks.many_durations",
    "explanations": "explanations.main",
    "targets": "targets.main",
    "cluster": "cluster.main",
    "criteria": "choices.criteria",
    "conformal": "choices.conformal",
    "allocation": "choices.allocation",
    "ablation": "ablation.of_tables",
    "ablation-series": "ablation.of_series",
}
"""Each is imported only when it is run, since Dask's workers import this file too."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, help="a folder of CSV files, with the target in column y or else last")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"unknown parts: {', '.join(unknown)}")

    described = "".join(path.read_text() for path in Path("/proc").glob("cpuinfo"))
    processor = next(iter(re.findall(r"model name\s*: (.*)", described)), platform.processor())
    packages = "scorewood", "numpy", "scikit-learn", "quantile-forest", "lightgbm"
    print(f"{processor}, {os.cpu_count()} cores, vector code {'on' if lib.sw_has_vector_code() else 'off'}")
    print(f"Python {platform.python_version()},", ", ".join(f"{name} {version(name)}" for name in packages))
    warnings.simplefilter("ignore", UserWarning)
    for part in arguments.parts or PARTS:
        print(f"\n## {part}")
        run = pkgutil.resolve_name(PARTS[part])
        if part in ("accuracy", "defaults"):
            run(arguments.data)
        else:
            run()


if __name__ == "__main__":
    main()
