"""Each way to install works outside the checkout. It needs a package index, so only `make test-packaging` runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """
import pathlib, pyfast, pyref
for package in pyfast, pyref:
    assert pathlib.Path(package.__file__).with_name("py.typed").relative_to(pathlib.Path.cwd()).exists()
assert pathlib.Path(pyfast.__file__).with_name("_reports").joinpath("templates", "report.html").exists()
X, y = [[0], [0], [1], [1]], [1, 1, 5, 5]
tree = pyfast.DistributionTreeRegressor(min_samples_leaf=1).fit(X, y)
print(tree.predict([[1]])[0], pyref.audit(tree.to_dict(), X, y).ok)
"""


def build(kind, folder):
    subprocess.run([sys.executable, "-m", "build", f"--{kind}", "--outdir", folder, ROOT], check=True)
    [file] = folder.iterdir()
    assert kind == "sdist" or "abi3" in file.name
    return file


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_install(source, tmp_path):
    wanted, site = f"git+{ROOT.as_uri()}" if source == "git" else build(source, tmp_path / "dist"), tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wanted], check=True)
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert (
        subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=site, env=environment, text=True) == "5.0 True\n"
    )
