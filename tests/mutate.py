"""Checks the checks: breaks each rule with a small change, and sees that a test fails.

Run tests/run first, for the packages. Arguments choose rules by number. With --list it only checks
that each change in mutations.txt still applies.
"""
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build/mutants"
PATIENCE = 90


def read_mutations():
    """Each is three lines: the rule, the file and what breaks; the old text; the new text."""
    for entry in (ROOT / "tests/mutations.txt").read_text().strip().split("\n\n"):
        heading, old, new = entry.split("\n")
        rule, path, what = heading.split(" ", 2)
        pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", old[2:])))
        mutant, count = re.subn(pattern, lambda _: new[2:], (ROOT / "src" / path).read_text(), 1)
        if not count:
            sys.exit(f"no longer applies: {heading}")
        yield rule, path, what, mutant


def passes(*command):
    try:
        return not subprocess.run(command, cwd=COPY, capture_output=True,
                                  timeout=PATIENCE).returncode
    except subprocess.TimeoutExpired:
        return False


def first_check_to_fail():
    subprocess.run("cmake --build b -j2 --target suites simulate simulate_short_batches".split(),
                   cwd=COPY, check=True, stdout=subprocess.DEVNULL)
    checks = {"the simulation": ["b/tests/simulate", "0", "20000"],
              "short batches": ["b/tests/simulate_short_batches", "0", "20000"],
              "the suites": ["b/tests/suites", "--fail-fast", "--timeout", "30"]}
    return next((name for name, command in checks.items() if not passes(*command)), None)


def main():
    mutations = list(read_mutations())
    if sys.argv[1:] == ["--list"]:
        return print(f"{len(mutations)} mutations apply")
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("build*", ".git"))
    subprocess.run(["cmake", "-Bb", "-DBUILD_TESTING=ON", "-DCMAKE_BUILD_TYPE=None",
                    "-DCMAKE_C_FLAGS=-O1 -w"], cwd=COPY, check=True, stdout=subprocess.DEVNULL)
    if first_check_to_fail():
        return "the tests fail with no mutation"
    chosen = [each for each in mutations if not sys.argv[1:] or each[0] in sys.argv[1:]]
    missed = 0
    for rule, path, what, mutant in chosen:
        (COPY / "src" / path).write_text(mutant)
        catcher = first_check_to_fail()
        shutil.copyfile(ROOT / "src" / path, COPY / "src" / path)
        print(f"rule {rule}, {what}:", f"caught by {catcher}" if catcher else "MISSED", flush=True)
        missed += not catcher
    print(f"{len(chosen) - missed} of {len(chosen)} were caught")
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
