"""check_samples.py COMPILER LIBRARY FLAGS: builds every C sample of the manual.

A sample with a `main` or a Criterion test is a program. It is run, and must print the text block
that follows it. The other samples of a page are compiled together, in order.
"""
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from samples import BLOCK, fragments_of, is_program

ROOT = Path(__file__).resolve().parents[1]
STRICT = "-std=c11 -D_DEFAULT_SOURCE -Wall -Wextra -Werror -Wno-unused-parameter".split()


def build(source, output, *more):
    compiler, _, flags = sys.argv[1:]
    subprocess.run([compiler, *STRICT, f"-I{ROOT}/include", "-xc", "-", "-xnone", "-o", output,
                    *more, *shlex.split(flags), "-pthread"],
                   input=source, text=True, check=True)


def check_program(page, source, expected, program):
    library, is_test = sys.argv[2], "criterion.h" in source
    criterion = ["-lcriterion"] if is_test else []
    build(source, program, library, f"-Wl,-rpath,{Path(library).parent}", *criterion)
    done = subprocess.run([program], capture_output=True, text=True, timeout=60)
    # The one test in the manual shows a bug being caught.
    matches = expected in done.stderr if is_test else done.stdout == expected
    if not matches or bool(done.returncode) != is_test:
        sys.exit(f"{page}: expected\n{expected}but got status {done.returncode} and\n"
                 f"{done.stdout}{done.stderr}")


def check_links(page, text):
    for target in re.findall(r"\]\(([^)#]+)[^)]*\)", BLOCK.sub("", text)):
        if "://" not in target and not (page.parent / target).exists():
            sys.exit(f"{page}: there is no {target}")


def check_page(page, output):
    text = page.read_text()
    check_links(page, text)
    blocks = BLOCK.findall(text)
    for index, (language, source) in enumerate(blocks):
        if language == "c" and is_program(source):
            check_program(page, source, blocks[index + 1][1], output)
    build(fragments_of(text), output, "-c", "-Wno-unused-command-line-argument")
    return sum(language == "c" for language, _ in blocks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        count = sum(check_page(page, f"{folder}/sample") for page in pages)
    print(f"{count} samples were built")
    sys.exit(count == 0)
