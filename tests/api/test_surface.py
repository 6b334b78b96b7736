"""The public names and signatures, which every later release must keep, and the separation of the two packages."""

import ast
import inspect
import sys
from pathlib import Path

import pytest

import pyfast
import pyfast.dask
import pyfast.plot
import pyref

PROMISED = Path(__file__).with_name("public.txt")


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
                "jinja2",
                "joblib",
                "matplotlib",
                "narwhals",
                "numpy",
                "onnx",
                "pandas",  # only to give its own periods and intervals back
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
