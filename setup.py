"""Builds the Cython modules; everything else is in pyproject.toml."""

import multiprocessing
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

COMPILER_BYTES = 170 << 20  # GCC takes up to 137 MB for one module on x86-64
BUILD_TOOL_BYTES = 120 << 20  # pip and this script

# No -march: vector.h picks AVX2 at run time, and NEON is part of every aarch64.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv", "-Wno-psabi"]
FLAGS += ["-Wno-attributes"]  # a pointer to another module's kernel repeats its target_clones
FLAGS += ["-Wno-maybe-uninitialized"]  # Cython returns an unset tuple along with an exception

modules = Extension(
    "*",
    ["edgetrack/**/*.pyx"],
    include_dirs=["edgetrack/kernels"],
    depends=["edgetrack/kernels/vector.h"],
    extra_compile_args=FLAGS,
)
# Memory views' support code is most of a module: compiled once, not once for each.
runtime = Extension("edgetrack.kernels.runtime", [], extra_compile_args=["-g0"])


def translate_modules() -> list[Extension]:
    return cythonize(
        [modules, runtime],
        shared_utility_qualified_name=runtime.name,
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "binding": False,  # so that cProfile times each method
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    )


def read_available_bytes() -> int:
    """The free memory, or less under the limit of a container or a systemd unit."""
    sizes = [int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]) << 10]
    for group in re.findall(r":(?:memory)?:/(.*)", Path("/proc/self/cgroup").read_text()):
        for directory in Path(group), *Path(group).parents:
            for name in f"{directory}/memory.max", f"memory/{directory}/memory.limit_in_bytes":
                with suppress(OSError, ValueError):  # it is absent, or "max"
                    sizes.append(int(Path("/sys/fs/cgroup", name).read_text()) - BUILD_TOOL_BYTES)
    return min(sizes)


# Cython retains over 200 MB, so a child process writes the C files. The second call finds them.
translator = multiprocessing.get_context("fork").Process(target=translate_modules)
translator.start()
translator.join()
if translator.exitcode:
    sys.exit(f"Cython failed with exit status {translator.exitcode}")
job_count = min(read_available_bytes() // COMPILER_BYTES, len(os.sched_getaffinity(0)))
setup(options={"build_ext": {"parallel": max(job_count, 1)}}, ext_modules=translate_modules())
