"""check_refusals.py COMPILER FLAGS: wrong calls do not compile, and their right twins do."""
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = """#include <asynccancel.h>
void call(ac_task_t *task, ac_stream_t *stream, const ac_udp_t *udp, ac_channel_t *channel,
          ac_event_t *event, ac_token_t *token, ac_hook_t *hook) { %s; }
"""
TWINS = [("ac_io_unref(stream)", "ac_io_unref(channel)"),
         ("ac_io_unref(NULL)", "ac_io_unref(task)"),
         ("ac_unref(ac_io_close(stream))", "ac_unref(ac_io_close(token))"),
         ("ac_io_port(udp)", "ac_io_port(event)"),
         ("ac_channel_unref(channel)", "ac_channel_unref(event)"),
         ("ac_unref(ac_defer(task, ac_io_unref, stream))", "ac_event_unref(stream)"),
         ("ac_resource_closed(hook)", "ac_resource_closed(token)")]


def compiles(statement):
    command = [sys.argv[1], "-std=c11", "-D_DEFAULT_SOURCE", "-Werror", f"-I{ROOT}/include",
               *[flag for flag in shlex.split(sys.argv[2]) if flag.startswith("-I")],
               "-fsyntax-only", "-xc", "-"]
    return not subprocess.run(command, input=PROGRAM % statement, text=True,
                              capture_output=True).returncode


if __name__ == "__main__":
    faults = [f"{right} must compile" for right, _ in TWINS if not compiles(right)]
    faults += [f"{wrong} must not compile" for _, wrong in TWINS if compiles(wrong)]
    sys.exit("\n".join(faults) or None)
