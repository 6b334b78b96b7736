"""Mechanical changes to the C sources, and a sample of them that edits elsewhere do not disturb."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SWAPS = {"<": "<=", ">": ">=", "==": "!=", "+": "-", "+=": "-=", "&&": "||"}
SWAPS |= {new: old for old, new in SWAPS.items()}
# An operator between spaces, a step of one, or a whole number.
SITE = re.compile(r"(?<= )(?:[<>=!+-]=|[<>+-]|&&|\|\|)(?=\s)| [+-] 1\b(?!\.)|(?<![\w.-])\d+(?![\w.])")
NOT_CODE = re.compile(r"/\*.*?\*/|^#.*?$|static const int\d+_t \w+\[.*?;", re.DOTALL | re.MULTILINE)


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


def mutants_of(path: Path) -> Iterator[Mutant]:
    code = NOT_CODE.sub(lambda match: re.sub(r"\S", " ", match[0]), path.read_text())
    for site in SITE.finditer(code):
        old = site[0]
        new = str(int(old) + 1) if old.isdigit() else SWAPS.get(old, "")
        before, after = code[: site.start()].rpartition("\n")[2], code[site.end() :].partition("\n")[0]
        name = f"{path.name}: {before.lstrip()}«{old}→{new}»{after.rstrip()}"
        yield Mutant(path, site.start(), site.end(), new, name)


def sample(folder: Path, count: int, seed: int) -> list[Mutant]:
    named = {mutant.name: mutant for path in sorted(folder.glob("*.[ch]")) for mutant in mutants_of(path)}
    return sorted(named.values(), key=lambda mutant: hashlib.sha256(f"{seed}{mutant.name}".encode()).digest())[:count]
