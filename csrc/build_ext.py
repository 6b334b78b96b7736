"""The build step that turns the public header into a cffi extension. As a script, it only writes the binding."""

import re
import sys
from pathlib import Path

from cffi import FFI
from setuptools import Extension
from setuptools.command.build_ext import build_ext

SOURCES = Path("csrc")

# Fused multiply-adds would make the bits depend on the processor. MSVC knows `restrict` only in its C11 mode.
GCC_FLAGS = ["-O3", "-funroll-loops", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]
MSVC_FLAGS = ["/O2", "/std:c11", "/fp:precise"]


def write_binding(path: Path) -> None:
    declarations = re.sub(r"(?m)^#.*$", "", (SOURCES / "scorewood.h").read_text())
    builder = FFI()
    builder.cdef(declarations + 'extern "Python" void run_lanes(void *context, sw_job *job);')
    builder.set_source("pyfast._core", '#include "scorewood.h"')
    path.parent.mkdir(parents=True, exist_ok=True)
    builder.emit_c_code(str(path))


class BuildExtension(build_ext):
    """Generates the binding from scorewood.h and compiles it with every C file below it."""

    def get_source_files(self) -> list[str]:
        return sorted(str(path) for pattern in ("*.c", "*.h", "*.py") for path in SOURCES.rglob(pattern))

    def build_extension(self, ext: Extension) -> None:
        binding = Path(self.build_temp, "binding.c")
        write_binding(binding)
        ext.sources = [str(binding), *sorted(map(str, SOURCES.rglob("*.c")))]
        ext.extra_compile_args = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else GCC_FLAGS
        self.force = True
        super().build_extension(ext)


if __name__ == "__main__":
    write_binding(Path(sys.argv[1]))
