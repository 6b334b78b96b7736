"""The public names and signatures, which every later release must keep, and the separation of the two packages."""

import ast
import inspect
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

import pyfast
import pyfast.dask
import pyfast.plot
import pyref

PROMISED = Path(__file__).with_name("public.txt")

# Estimators and their forecasts are specified by functions. Every other algorithm has the same name in pyref.
COUNTERPARTS = {
    "AutoForestRegressor": [
        "auto.chain_forests",
        "auto.boost",
        "auto.forest_around",
        "auto.blend_counts",
        "smooth.ridge",
        "smooth.KernelRidge",
        "smooth.stack",
        "later.forward_folds",
        "later.level",
    ],
    "JointForecast": ["joint.JointDistribution"],
    "JointForestRegressor": ["joint.grow_joint_forest"],
    "explain": ["shapley.contributions"],
    "ConformalRegressor": [
        "conformal.Method",
        "calibration.by_split",
        "calibration.out_of_bag",
        "calibration.cross",
        "calibration.recalibrated",
        "tracking.Tracker",
    ],
    "DistributionForestRegressor": ["forest.grow_forest"],
    "DistributionTreeRegressor": ["grow.grow", "prune.pruning_path", "prune.best_subtree"],
    "Forecast": ["forecast.Distribution"],
    "RegionalTreeRegressor": ["regional.learn_regions", "regional.learn_rate", "regional.grow_regions"],
    "ValidatedTreeRegressor": ["validated.divide", "validated.validate"],
}
BY_PARTS = ("AutoForestRegressor", "Forecast")  # their tests build them from private parts
NOT_ALGORITHMS = re.compile(
    r"load|allocation.Allocation|selection.Selection|DataWarning|Explanation|predict_distribution|plot\..*|metrics\..*_scorer"
)


def exported(module):
    for name in module.__all__:
        value = getattr(module, name)
        yield from exported(value) if inspect.ismodule(value) else [(f"{module.__name__}.{name}", value)]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"]))


def surface():
    for name, value in [*exported(pyfast), *exported(pyfast.plot), *exported(pyfast.dask), *exported(pyref)]:
        yield name if value is pyfast.DataWarning else name + signature(value)
        for base in value.__mro__ if inspect.isclass(value) else ():
            for member, content in vars(base).items() if base.__module__.startswith(("pyfast", "pyref")) else ():
                if not member.startswith("_") and isinstance(content, property):
                    yield f"{name}.{member}"
                elif not member.startswith("_") and inspect.isfunction(content):
                    yield f"{name}.{member}{signature(content)}"


def test_the_public_surface_is_the_promised_one():
    """A line of public.txt may be added, or gain an optional argument. None may go."""
    assert sorted(set(surface())) == PROMISED.read_text().splitlines()


def names_used(path):
    """Every identifier and string in a file's code. Some tests call both packages by a function's name."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    return {getattr(node, field, None) for node in nodes for field in ("id", "attr", "value")}


def test_every_public_algorithm_is_compared_with_its_specification():
    """Some differential test must use the public name and its counterpart together."""
    files = [names_used(path) for path in (Path(__file__).parents[1] / "differential").glob("test_*.py")]
    missing = []
    for name in (name.removeprefix("pyfast.") for name, _ in exported(pyfast)):
        for twin in () if NOT_ALGORITHMS.fullmatch(name) else COUNTERPARTS.get(name, [name]):
            module, _, attribute = f"pyref.{twin}".rpartition(".")
            assert hasattr(import_module(module), attribute)
            wanted = {attribute} if name.startswith(BY_PARTS) else {attribute, name.rpartition(".")[2]}
            if not any(wanted <= used for used in files):
                missing.append(twin)
    assert missing == []


def imports(package):
    for path in Path(package.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        (pyref, set()),
        (
            pyfast,
            {
                "dask",
                "distributed",
                "pyarrow",
                "shap",
                "threadpoolctl",
                "joblib",
                "matplotlib",
                "narwhals",
                "numpy",
                "scipy",
                "sklearn",
                "tqdm",
            },
        ),
    ],
)
def test_what_each_package_imports(package, allowed):
    assert {name.split(".")[0] for name in imports(package)} - sys.stdlib_module_names == allowed
    assert not [name for name in imports(package) if "._" in name]
