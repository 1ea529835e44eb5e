"""Checks that includes run one way between the folders of src, with no cycle between files."""
import graphlib
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAY_INCLUDE = {"core": {"core"}, "flow": {"core", "flow"}, "debug": {"core", "debug"},
               "sync": {"sync"}, "io": {"sync", "io"}}
CALLS_LIBUV = {"core", "io", "debug"}  # the sweep makes loops of its own


def includes(path):
    names = re.findall(r'#include "(.*)"', path.read_text())
    return [path.parent / name if (path.parent / name).exists() else ROOT / "src" / name
            for name in names]


def faults(graph):
    for path in ROOT.glob("src/*/*"):
        folder = path.parent.name
        for header in graph[path]:
            if header.parent.name not in MAY_INCLUDE[folder]:
                yield f"{path} must not include {header}"
        if folder not in CALLS_LIBUV and re.search(r"\buv_\w+\(", path.read_text()):
            yield f"{path} must not call libuv"


if __name__ == "__main__":
    files = {path: includes(path) for path in [*ROOT.glob("src/*/*"), *ROOT.glob("include/**/*.h")]}
    graphlib.TopologicalSorter(files).prepare()
    sys.exit("\n".join(faults(files)) or None)
