"""samples.py PAGE OUTPUT: writes the C samples of a page that are not programs, as one file.

Of a server, it writes the part before `main`.
"""
import re
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
PRELUDE = "".join(f"#include <{name}.h>\n" for name in
                  ["asynccancel", "asynccancel/coroutine", "stdlib", "string"])


def is_program(source):
    return re.search(r"^(int main|Test)\(", source, re.M)


def is_server(source):
    return is_program(source) and "ac_serve(" in source


def fragments_of(text):
    return PRELUDE + "".join(source for language, source in BLOCK.findall(text)
                             if language == "c" and not is_program(source))


def handlers_of(text):
    return "".join(source.split("int main(")[0] for _, source in BLOCK.findall(text)
                   if is_server(source))


if __name__ == "__main__":
    page, output = map(Path, sys.argv[1:])
    output.parent.mkdir(exist_ok=True)
    output.write_text(fragments_of(page.read_text()) + handlers_of(page.read_text()))
