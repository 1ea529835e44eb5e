"""What the benchmarks share: building, running a program on one core, and printing tables."""
import contextlib
import os
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CORES = sorted(os.sched_getaffinity(0))
LOAD_CORE, SERVER_CORE = CORES[0], CORES[-1]


def call(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, cwd=ROOT, text=True,
                          stdout=subprocess.PIPE, **options).stdout


def build_benchmarks(*targets):
    """Builds them on a shared Release library, and returns their folder."""
    call(".ci/packages", "gcc", "g++", "libc6-dev", "make", "cmake", "pkg-config", "libuv1-dev",
         "libssl-dev", "openssl", "ca-certificates")
    call("cmake", "-S.", "-Bbuild/bench", "-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON",
         "-DBUILD_TESTING=OFF", "-DASYNCCANCEL_BUILD_BENCHMARK=ON")
    call("cmake", "--build", "build/bench", "--target", *targets, "--parallel", len(CORES))
    return ROOT / "build/bench/tests/bench"


def allow_many_descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def start(command, *cores, **options):
    return subprocess.Popen([str(word) for word in command], text=True, **options,
                            preexec_fn=lambda: os.sched_setaffinity(0, cores))


@contextlib.contextmanager
def running(command, core):
    with start(command, core, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(command, port, core=SERVER_CORE):
    with running(command, core) as server:
        while not listens(port):
            if server.poll() is not None:
                sys.exit(f"it did not start: {' '.join(map(str, command))}")
            time.sleep(0.01)
        yield server


def cpu_ns(process):
    return time.clock_gettime_ns(~process.pid << 3 | 2)  # what clock_getcpuclockid gives on Linux


def cell(figure):
    return "" if figure is None else f"{figure:,.0f}" if figure >= 100 else f"{figure:.1f}"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*names):
    print_row(*names)
    print_row("---", *["---:"] * (len(names) - 1))
