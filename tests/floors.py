"""Prints the oldest release of each package that pyproject.toml admits, as pins for pip."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = Path(__file__).parents[1] / "pyproject.toml"


def floors() -> list[str]:
    """Of the package and of every extra. The build's own floors are those of `cffi` and of the test extra."""
    project = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    pins = set()
    for requirement in (Requirement(line) for lines in lists for line in lines):
        pins |= {f"{requirement.name}=={one.version}" for one in requirement.specifier if one.operator == ">="}
    return sorted(pins)


if __name__ == "__main__":
    print("\n".join(floors()))
