"""run.py LIBRARY FLAGS: builds and runs the tests of the C++ header with g++ and with clang++.

They run under ASan, unless the library was built for another compiler's sanitizer. It also sees
that a coroutine with a parameter that could dangle, or with no loop, does not compile.
"""
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
REFUSED = {"ac_loop_t *, const int &": "by value", "ac_loop_t *, int &&": "by value",
           "int, void *": "needs an ac_loop_t"}


def check(compiler, library, flags, folder):
    command = [compiler, "-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
               f"-I{ROOT}/include", "-isystem", library.parents[1] / "samples"]
    subprocess.run([*command, "-g", "-fsanitize=address", HERE / "coroutines.cpp", library, *flags,
                    f"-Wl,-rpath,{library.parent}", "-pthread", "-o", folder / "test"], check=True)
    subprocess.run([folder / "test"], check=True, timeout=120)
    for parameters, words in REFUSED.items():
        source = f"#include <asynccancel.hpp>\nac::task f({parameters}) {{ co_return {{}}; }}"
        said = subprocess.run([*command, *[flag for flag in flags if flag.startswith("-I")],
                               "-fsyntax-only", "-xc++", "-"],
                              input=source, text=True, capture_output=True).stderr
        if words not in said:
            sys.exit(f"{compiler} does not refuse f({parameters})")


def compilers_for(flags):
    """An instrumented library links only with the runtime of the compiler that built it."""
    if any(flag.startswith("-fsanitize") for flag in flags):
        return ["clang++"]
    return ["g++"] if "--coverage" in flags else ["g++", "clang++"]


if __name__ == "__main__":
    given = shlex.split(sys.argv[2])
    with tempfile.TemporaryDirectory() as name:
        for each in compilers_for(given):
            check(each, Path(sys.argv[1]), given, Path(name))
