"""check_samples.py COMPILER LIBRARY FLAGS: builds every C sample of the manual.

A sample with a `main` or a Criterion test is a program. It is run, and must print the text block
that follows it. A server must echo a line, and stop at a signal. The other samples of a page are
compiled together, in order.
"""
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from samples import BLOCK, fragments_of, is_program, is_server

ROOT = Path(__file__).resolve().parents[1]
STRICT = "-std=c11 -D_DEFAULT_SOURCE -Wall -Wextra -Werror -Wno-unused-parameter".split()


def build(source, output, *more):
    compiler, _, flags = sys.argv[1:]
    subprocess.run([compiler, *STRICT, f"-I{ROOT}/include", "-xc", "-", "-xnone", "-o", output,
                    *more, *shlex.split(flags), "-pthread"],
                   input=source, text=True, check=True)


def link(source, program, *more):
    build(source, program, sys.argv[2], f"-Wl,-rpath,{Path(sys.argv[2]).parent}", *more)


def check_server(page, source, program):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = holder.getsockname()
    link(source.replace("7000", str(address[1])), program)
    with subprocess.Popen([program], stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()
            with socket.create_connection(address, 60) as client:
                client.sendall(b"hello\n")
                replies = [client.recv(9), server.terminate(), client.recv(9), server.wait(60)]
        finally:
            server.kill()
    if replies != [b"hello\n", None, b"", 0]:
        sys.exit(f"{page}: its server gave {replies}")


def check_program(page, source, expected, program):
    is_test = "criterion.h" in source
    link(source, program, *["-lcriterion"] * is_test)
    done = subprocess.run([program], capture_output=True, text=True, timeout=60)
    # Each test in the manual shows a bug being caught.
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
        if language == "c" and is_server(source):
            check_server(page, source, output)
        elif language == "c" and is_program(source):
            check_program(page, source, blocks[index + 1][1], output)
    build(fragments_of(text), output, "-c", "-Wno-unused-command-line-argument")
    return sum(language == "c" for language, _ in blocks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        count = sum(check_page(page, f"{folder}/sample") for page in pages)
    print(f"{count} samples were built")
    sys.exit(count == 0)
