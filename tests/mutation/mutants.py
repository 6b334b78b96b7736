"""Mechanical changes to the sources, and a sample of them that edits elsewhere do not disturb."""

import hashlib
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

SWAPS = {"<": "<=", ">": ">=", "==": "!=", "+": "-", "+=": "-=", "&&": "||"}
SWAPS |= {new: old for old, new in SWAPS.items()}
# An operator between spaces, a step of one, or a whole number.
SITE = re.compile(r"(?<= )(?:[<>=!+-]=|[<>+-]|&&|\|\|)(?=\s)| [+-] 1\b(?!\.)|(?<![\w.-])\d+(?![\w.])")
NOT_CODE = re.compile(r"/\*.*?\*/|^#.*?$|static const int\d+_t \w+\[.*?;", re.DOTALL | re.MULTILINE)
PYTHON_SWAPS = SWAPS | {"and": "or", "or": "and", "*": "/", "/": "*", "True": "False", "False": "True"}
PYTHON_SWAPS |= {"min": "max", "max": "min", "minimum": "maximum", "maximum": "minimum", "any": "all", "all": "any"}
# These flags only assert something or save a copy, so no test could tell.
NO_BEHAVIOUR = "strict=", "check_finite=", "overwrite_a=", "overwrite_b="


@dataclass(frozen=True)
class Mutant:
    path: Path
    start: int
    stop: int
    new: str
    name: str

    def source(self) -> str:
        text = self.path.read_text()
        return text[: self.start] + self.new + text[self.stop :]


def c_mutants(path: Path) -> Iterator[Mutant]:
    code = NOT_CODE.sub(lambda match: re.sub(r"\S", " ", match[0]), path.read_text())
    for site in SITE.finditer(code):
        old = site[0]
        new = str(int(old) + 1) if old.isdigit() else SWAPS.get(old, "")
        before, after = code[: site.start()].rpartition("\n")[2], code[site.end() :].partition("\n")[0]
        name = f"{path.name}: {before.lstrip()}«{old}→{new}»{after.rstrip()}"
        yield Mutant(path, site.start(), site.end(), new, name)


def python_mutants(path: Path) -> Iterator[Mutant]:
    lines = path.read_text().splitlines(keepends=True)
    starts = [0, *accumulate(map(len, lines))]
    for token in tokenize.generate_tokens(iter(lines).__next__):
        old, (row, column) = token.string, token.start
        if not old:  # the end of a block, or of the file
            continue
        before, after = lines[row - 1][:column], lines[row - 1][column + len(old) :]
        is_unpacking = old == "*" and not after.startswith(" ")
        if token.type == tokenize.NUMBER and old.isdigit():
            new = str(int(old) + 1)
        elif before.endswith(NO_BEHAVIOUR) or token.line.startswith("@dataclass"):
            continue
        elif old in PYTHON_SWAPS and not is_unpacking:
            new = PYTHON_SWAPS[old]
        else:
            continue
        start = starts[row - 1] + column
        yield Mutant(path, start, start + len(old), new, f"{path.name}: {before.lstrip()}«{old}→{new}»{after.rstrip()}")


def sample(folder: Path, count: int, seed: int) -> list[Mutant]:
    pattern, mutants_of = ("*.[ch]", c_mutants) if folder.name == "csrc" else ("*.py", python_mutants)
    named = {mutant.name: mutant for path in sorted(folder.rglob(pattern)) for mutant in mutants_of(path)}
    return sorted(named.values(), key=lambda mutant: hashlib.sha256(f"{seed}{mutant.name}".encode()).digest())[:count]
