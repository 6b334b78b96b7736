"""Every public class and function describes its parameters and its result, and the examples are right."""

import dataclasses
import doctest
import inspect

import pytest
from sklearn.base import BaseEstimator

import pyfast
import pyfast.plot


def callables(module):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from callables(value)
        elif not dataclasses.is_dataclass(value) and value is not getattr(
            pyfast, "DataWarning", None
        ):  # no constructor
            yield name, value
        for member, method in inspect.getmembers(value, inspect.isfunction) if inspect.isclass(value) else ():
            if not member.startswith("_") and method.__module__.startswith("pyfast"):
                yield f"{name}.{member}", method


PUBLIC = dict(item for module in (pyfast, pyfast.plot) for item in callables(module))
ESTIMATORS = [value for value in PUBLIC.values() if inspect.isclass(value) and issubclass(value, BaseEstimator)]


def test_every_parameter_is_described():
    missing = [
        f"{name}: {parameter}"
        for name, value in PUBLIC.items()
        for parameter in inspect.signature(value).parameters
        if parameter != "self" and f"\n{parameter}\n    " not in inspect.getdoc(value)
    ]
    assert missing == []


def test_every_result_is_described():
    functions = {name: value for name, value in PUBLIC.items() if not inspect.isclass(value)}
    with_result = [name for name, value in functions.items() if inspect.signature(value).return_annotation is not None]
    assert [name for name in with_result if "Returns" not in functions[name].__doc__] == []


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_each_estimator_has_an_example_that_runs(estimator):
    example = doctest.DocTestParser().get_doctest(estimator.__doc__, {}, estimator.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted


def test_the_version():
    assert pyfast.__version__.split(".")[0].isdigit()
