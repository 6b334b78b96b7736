"""Imports and calls run one way: a folder uses only those before it, and no files form a cycle."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STAGES = {
    "pyfast": [
        *("_core", "_base", "_input", "_encoding", "_data", "_trees", "_forecasts", "_auto"),
        *("_conformal", "_regional", "_views"),
        *(
            "allocation",
            "selection",
            "conformal",
            "metrics",
            "_estimators",
            "_explain",
            "_reports",
            "_onnx",
            "dask",
            "plot",
        ),
        *("_old", "__init__"),
    ],
    "csrc": ["scorewood", "base", "scan", "bounds", "grow", "predict", "centres", "series"],
    "pyref": None,
}


def python_uses(package):
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in (ROOT / package).rglob("*.py")}
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                graph[name] |= {source, *(f"{source}.{alias.name}" for alias in node.names)} & paths.keys()
    return graph


def c_uses():
    """A file uses the headers that it includes, and the files that define what it names."""

    def name(path):
        return ".".join(path.resolve().relative_to(ROOT.resolve()).parts)

    code = {path: re.sub(r"(?s)/\*.*?\*/", "", path.read_text()) for path in (ROOT / "csrc").rglob("*.[ch]")}
    definition = re.compile(r"(?m)^(?!static|typedef|SW_INLINE)\w[\w *]*?\b(sw_\w+)(?:\([^;{]*\)\s*\{| =)")
    home = {symbol: path for path in code if path.suffix == ".c" for symbol in definition.findall(code[path])}
    assert home["sw_grow"].name == "grow.c"
    graph = {}
    for path, text in code.items():
        used = {path.parent / header for header in re.findall(r'#include "(.*)"', text)}
        if path.suffix == ".c":
            used |= {home[symbol] for symbol in re.findall(r"sw_\w+", text) if symbol in home}
        graph[name(path)] = {name(other) for other in used - {path}}
    return graph


@pytest.mark.parametrize("package", STAGES)
def test_one_way(package):
    graph = c_uses() if package == "csrc" else python_uses(package)
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 20  # a cycle raises
    if stages := STAGES[package]:
        stage = {name: stages.index(name.split(".")[1]) for name in graph}
        assert [(name, used) for name in graph for used in graph[name] if stage[used] > stage[name]] == []


STEPS = [
    *(
        "problem",
        "scoring",
        "learners",
        "adjust",
        "totals",
        "choices",
        "model",
        "tabular",
        "series",
        "events",
        "survival",
    ),
    *("choose", "__init__"),
]


@pytest.mark.parametrize(("package", "folder"), [("pyfast", "_auto"), ("pyref", "auto")])
def test_a_stage_of_the_automatic_models_uses_only_those_before_it(package, folder):
    graph = python_uses(package)
    step = {name: STEPS.index(name.split(".")[2]) for name in graph if name.startswith(f"{package}.{folder}.")}
    assert len(set(step.values())) >= len(STEPS) - 2
    assert [(name, used) for name in step for used in graph[name] & step.keys() if step[used] > step[name]] == []


@pytest.mark.parametrize("package", ["pyfast", "csrc"])
def test_every_folder_is_on_the_map(package):
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    folders = {path.parent.name for path in (ROOT / package).glob("*/**/*") if path.suffix in (".py", ".c")}
    assert {name for name in folders if f"`{name}/`" not in page} == set()
