"""Hypothesis profiles, quick fractions, and the choice of an instrumented extension."""

import gc
import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

import pytest
import quicktions
from hypothesis import HealthCheck, Phase, settings

if extension := os.environ.get("SCOREWOOD_EXTENSION"):
    sys.modules["pyfast._core"] = module_from_spec(spec_from_file_location("pyfast._core", extension))

# The same class, compiled. pyref spends most of its time in it; the manual's examples run on Python's own.
sys.modules["fractions"] = quicktions

os.environ["MPLBACKEND"] = "Agg"
pytest.register_assert_rewrite("support")

quick = settings(max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.register_profile("quick", quick)
settings.register_profile("deep", quick, max_examples=3000, derandomize=False, print_blob=True)
settings.register_profile("unshrunk", quick, phases=[Phase.explicit, Phase.generate])
settings.load_profile("quick")


def pytest_collection_finish():
    """Spares the garbage collector from visiting every imported library again and again."""
    gc.freeze()
    gc.set_threshold(50_000)
