"""Checks the checks: breaks the library with small changes, and sees that a test fails.

Run tests/run first, for the packages. Arguments choose changes by rule number, by folder, or by
some words of what breaks. With --list it only checks that each one in mutations.txt still applies.
"""
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build/mutants"
PATIENCE = 30

PROGRAMS = {"simulate": ["0", "20000"], "simulate_short_batches": ["0", "20000"],
            "threads": [], "portals": []}

# What to try, likeliest first: programs, and folders of suites. The other suites follow.
FOR_RULES = ["simulate", "simulate_short_batches"]
FOR_FOLDERS = {"stream": ["tls", "io", "stream", "model"],
               "handle": ["io", "stream"],
               "io": ["io", "stream"],
               "tls": ["tls"],
               "sync": ["sync"],
               "thread": ["thread", "portals", "threads"],
               "server": ["server"],
               "sim": ["simulator"]}


def read_mutations():
    """Each is three lines: the rule or folder, the file and what breaks; the old text; the new."""
    stale = []
    for entry in (ROOT / "tests/mutations.txt").read_text().strip().split("\n\n"):
        heading, old, new = entry.split("\n")
        group, path, what = heading.split(" ", 2)
        pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", old[2:])))
        mutant, count = re.subn(pattern, lambda _: new[2:], (ROOT / "src" / path).read_text(), 1)
        if not count:
            stale.append(f"no longer applies: {heading}")
        yield group, path, what, mutant
    if stale:
        sys.exit("\n".join(stale))


def suites_in(*folders):
    texts = [path.read_text() for name in folders for path in (COPY / "tests" / name).glob("*.c")]
    return "|".join(sorted(set(re.findall(r"^Test\((\w+)", "\n".join(texts), re.M))))


def checks_for(steps):
    """Each is a name, a target to build, and its arguments."""
    options = ["--fail-fast", "--jobs", "4", "--filter"]  # most of their time is spent asleep
    for step in steps:
        if step in PROGRAMS:
            yield step, step, PROGRAMS[step]
        else:
            yield f"tests/{step}", "suites", [*options, f"@({suites_in(step)})/*"]
    tried = suites_in(*(step for step in steps if step not in PROGRAMS))
    yield "the suites", "suites", [*options, f"!({tried})/*" if tried else "*"]


def failure_of(name, target, arguments):
    """Says what failed, or returns None."""
    subprocess.run(["ninja", "-Cb", "-j2", target], cwd=COPY, check=True, stdout=subprocess.DEVNULL)
    log = COPY / "log"  # not a pipe, which a test's child could keep open
    with log.open("w") as output, subprocess.Popen(
            [f"b/tests/{target}", *arguments], cwd=COPY, stdin=subprocess.DEVNULL, stdout=output,
            stderr=output, start_new_session=True) as check:
        try:
            if not check.wait(PATIENCE):
                return None
        except subprocess.TimeoutExpired:
            name += ", which hung"
        finally:
            if check.returncode is None:
                os.killpg(check.pid, signal.SIGKILL)
    test = re.search(r"\[FAIL\] (\w+::\w+)", log.read_text(errors="replace"))
    return test[1] if test else name


def first_failure(steps):
    return next(filter(None, (failure_of(*check) for check in checks_for(steps))), None)


def is_chosen(group, what):
    return not sys.argv[1:] or any(
        word == group or (" " in word and word in what) for word in sys.argv[1:])


def main():
    mutations = list(read_mutations())
    if sys.argv[1:] == ["--list"]:
        return print(f"{len(mutations)} mutations apply")
    chosen = [each for each in mutations if is_chosen(each[0], each[2])]
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("build*", ".git"))
    subprocess.run(["cmake", "-GNinja", "-Bb", "-DBUILD_TESTING=ON", "-DCMAKE_BUILD_TYPE=None",
                    "-DCMAKE_C_FLAGS=-O1 -w"], cwd=COPY, check=True, stdout=subprocess.DEVNULL)
    failure = first_failure(sorted({step for each in chosen
                                    for step in FOR_FOLDERS.get(each[0], FOR_RULES)}))
    if failure:
        return f"with no mutation, this fails: {failure}"
    missed = 0
    for group, path, what, mutant in chosen:
        (COPY / "src" / path).write_text(mutant)
        catcher = first_failure(FOR_FOLDERS.get(group, FOR_RULES))
        shutil.copyfile(ROOT / "src" / path, COPY / "src" / path)
        print(f"{'rule ' * group.isdigit()}{group}, {what}:",
              f"caught by {catcher}" if catcher else "MISSED", flush=True)
        missed += not catcher
    print(f"{len(chosen) - missed} of {len(chosen)} were caught")
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
