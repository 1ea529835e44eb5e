"""check_layers.py BUILD: checks the layers of src, from the symbols of its object files.

No file may need itself through others, and a folder may use only those before it. The folders that
stand on the public interface may use nothing hidden of the engine. Inline functions leave no
symbol, so includes are held to the same rules.
"""
import graphlib
import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = "base core flow token debug sync handle thread stream io sim server tls".split()
ENGINE = {"core", "flow", "token", "thread", "debug", "sim"}
SEES_NOTHING_HIDDEN = {"server", "tls"}


def objects_of(build):
    """Each source file of the libraries, with its object file."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, output = Path(entry["file"]), re.search(r" -o (\S+)", entry["command"])[1]
        path = Path(entry["directory"], output)
        if path.is_relative_to(build / "src"):
            yield source.relative_to(ROOT / "src"), path


def symbols(path, *options):
    names = subprocess.run(["nm", "--format=just-symbols", *options, path], check=True, text=True,
                           stdout=subprocess.PIPE).stdout.split()
    return {name for name in names if name.startswith("ac_")}


def may_use(folder, other, symbol):
    if folder == other:
        return True
    if FOLDERS.index(other) > FOLDERS.index(folder):
        return False
    if not symbol.startswith("ac__"):
        return True
    if folder in SEES_NOTHING_HIDDEN:
        return False
    return folder in ENGINE or other not in ENGINE or (folder, other) == ("io", "thread")


def faults(build):
    objects = dict(objects_of(build))
    homes = {name: source for source, path in objects.items()
             for name in symbols(path, "--defined-only", "--extern-only")}
    needs = {source: {name: homes[name] for name in symbols(path, "--undefined-only")}
             for source, path in objects.items()}
    for source, needed in needs.items():
        for name, home in needed.items():
            if not may_use(source.parts[0], home.parts[0], name):
                yield f"{source} must not use {name} of {home}"
    try:
        homes = {source: set(each.values()) for source, each in needs.items()}
        graphlib.TopologicalSorter(homes).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " <- ".join(map(str, error.args[1]))
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        if not path.read_text().startswith("/* "):
            yield f"{path} does not open with its job"
        folder = path.relative_to(ROOT / "src").parts[0]
        for other in re.findall(r'#include "(\w+)/', path.read_text()):
            if not may_use(folder, other, "ac__"):
                yield f"{path} must not include from {other}"
    if len(objects) < len(FOLDERS):
        yield f"{build} has too few object files"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve())) or None)
