"""The shared library, as a C program and a ctypes script use it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyfast

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"


@pytest.mark.slow
def test_both_examples_forecast_as_the_package_does(tmp_path):
    subprocess.run(["make", "lib"], cwd=ROOT, check=True)
    library, program = ROOT / "build" / "libscorewood.so", tmp_path / "grow"
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'csrc'}"]
    subprocess.run(["cc", *flags, EXAMPLES / "grow.c", library, "-o", program], check=True)
    X, y = np.array([[2, 1, 4, 3, 8, 6, 5, 7]]).T, [1, 2, 3, 4, 20, 25, 30, 50]
    tree = pyfast.DistributionTreeRegressor(min_samples_leaf=3).fit(X, y)
    expected = tree.predict_quantiles([[2.5], [7.5]], [0.1, 0.5, 0.9])
    for command in [program], [sys.executable, EXAMPLES / "grow_ctypes.py", library]:
        lines = subprocess.check_output(command, text=True).splitlines()
        assert np.array_equal(np.loadtxt(lines), expected)
