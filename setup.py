"""Builds the Cython modules; everything else is in pyproject.toml."""

from Cython.Build import cythonize
from setuptools import Extension, setup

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

setup(
    options={"build_ext": {"parallel": True}},
    ext_modules=cythonize(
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
    ),
)
