"""samples.py PAGE OUTPUT: writes the C samples of a page that are not programs, as one file.

Of a server, it writes the part before `main`. If OUTPUT ends in .c, it writes the whole server
instead, which then takes its port from the variable PORT.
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
    return is_program(source) and re.search(r"ac_serve\w*\(", source) and "int main(" in source


def fragments_of(text, wanted="c"):
    return PRELUDE + "".join(source for language, source in BLOCK.findall(text)
                             if language == wanted and not is_program(source))


def handlers_of(text):
    return "".join(source.split("int main(")[0] for _, source in BLOCK.findall(text)
                   if is_server(source))


def server_of(text):
    source = next(source for _, source in BLOCK.findall(text) if is_server(source))
    return PRELUDE + source.replace(", 7000,", ', atoi(getenv("PORT")),')


if __name__ == "__main__":
    page, output = map(Path, sys.argv[1:])
    text = page.read_text()
    output.parent.mkdir(exist_ok=True)
    language = "cpp" if page.stem == "cpp" else "c"
    output.write_text(server_of(text) if output.suffix == ".c"
                      else fragments_of(text, language) + handlers_of(text))
