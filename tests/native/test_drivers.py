"""Builds and runs the C test programs. SCOREWOOD_OBJECTS names a folder of instrumented objects to use instead."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "csrc"
COMPILE = [*shlex.split(os.environ.get("CC", "cc")), "-std=c99", "-ffp-contract=off", "-O1", f"-I{SOURCES}"]


def build_objects(folder, *flags):
    subprocess.run([*COMPILE, *flags, "-c", *SOURCES.rglob("*.c")], cwd=folder, check=True)
    return folder


def run(driver, objects, folder):
    linked = [path for path in objects.glob("*.o") if (driver, path.stem) != ("memory", "alloc")]
    flags = ["-pedantic", "-Wall", "-Wextra", "-Werror", *shlex.split(os.environ.get("SCOREWOOD_CFLAGS", ""))]
    subprocess.run([*COMPILE, *flags, HERE / f"{driver}.c", *linked, "-lm", "-o", folder / driver], check=True)
    result = subprocess.run([folder / driver], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout[:3]) == (0, "ok:"), result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="session")
def objects(tmp_path_factory):
    given = os.environ.get("SCOREWOOD_OBJECTS")
    return Path(given) if given else build_objects(tmp_path_factory.mktemp("objects"))


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["memory", "contracts", "bounds", "rounding", "row_limit"])
def test_driver(driver, objects, tmp_path):
    run(driver, objects, tmp_path)


@pytest.mark.slow
def test_plain_iso_c(tmp_path):
    objects = build_objects(tmp_path, "-DSW_NO_VECTOR")
    run("memory", objects, tmp_path)
    assert "vector code off" in run("contracts", objects, tmp_path)
