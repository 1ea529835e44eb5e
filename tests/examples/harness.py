"""Starts the example programs and their peers, all on loopback, and stops them again."""
import contextlib
import os
import select
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

EXAMPLES = Path(os.environ["BUILD"], "docs", "examples")
SANITIZED = b"__asan_report_load" in (EXAMPLES / "proxy").read_bytes()
PATIENCE = 60
LOOPBACK = "127.0.0.1"

for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"never happened: {what}")
        time.sleep(0.01)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def free_port():
    with socket.create_server((LOOPBACK, 0)) as holder:
        return holder.getsockname()[1]


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            while data := self.request.recv(1 << 16):
                self.request.sendall(data)


class ThreadedServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        """Clients that go away are what the tests are about."""


class Program:
    """A server that prints its port."""

    def __init__(self, test, command, **options):
        self.errors = test.enter(tempfile.TemporaryFile())
        self.process = test.start(command, stdout=subprocess.PIPE, stderr=self.errors, **options)
        test.assertTrue(select.select([self.process.stdout], [], [], PATIENCE)[0])
        word, port = self.process.stdout.readline().split()
        test.assertEqual(word, b"port")
        self.port = int(port)

    def stderr(self):
        return os.pread(self.errors.fileno(), 1 << 24, 0).decode()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]) * 1024

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)


class Case(unittest.TestCase):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.enter, self.later = stack.enter_context, stack.callback

    def start(self, command, **options):
        process = self.enter(subprocess.Popen([str(word) for word in command], **options))
        self.later(process.kill)
        return process

    def run_to_end(self, *command, **options):
        return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                              timeout=PATIENCE, **options)

    def connect(self, port):
        return self.enter(socket.create_connection((LOOPBACK, port), PATIENCE))

    def listen(self, backlog=4096):
        listener = self.enter(socket.create_server((LOOPBACK, 0), backlog=backlog))
        listener.settimeout(PATIENCE)
        return listener, listener.getsockname()[1]

    def accept(self, listener):
        connection = self.enter(listener.accept()[0])
        connection.settimeout(PATIENCE)
        return connection

    def serve(self, handler, port=0):
        server = self.enter(ThreadedServer((LOOPBACK, port), handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.later(server.shutdown)
        return server

    def redis(self, port=None):
        port = port or free_port()
        folder = self.new_folder()
        command = ["redis-server", "--bind", LOOPBACK, "--port", port, "--save", ""]
        process = self.start(command, stdout=subprocess.DEVNULL, cwd=folder)
        wait_until(lambda: is_listening(port), "Redis listens")
        return process, port

    def nginx(self, folder, locations):
        """Serves `folder`. Returns the process and its port."""
        port = free_port()
        temporary = "".join(f"{kind}_temp_path {folder};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / f"{port}.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/{port}.pid;
            events {{ worker_connections 12000; }}
            http {{ access_log off; {temporary}
                    server {{ listen {LOOPBACK}:{port} backlog=4096; root {folder};
                              {locations} }} }}""")
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        process = self.start([program, "-e", os.devnull, "-c", folder / f"{port}.conf"])
        wait_until(lambda: is_listening(port), "nginx listens")
        return process, port

    def make_certificate(self, folder, name):
        cert, key = folder / f"{name}.pem", folder / f"{name}.key"
        made = self.run_to_end("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                               "ec_paramgen_curve:P-256", "-nodes", "-subj", "/O=test", "-addext",
                               "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert)
        self.assertEqual(made.returncode, 0)
        return cert, key

    def new_folder(self):
        return Path(self.enter(tempfile.TemporaryDirectory()))

    def proxy(self, upstream, *options, **process_options):
        command = [EXAMPLES / "proxy", "--listen", 0, "--upstream", f"{LOOPBACK}:{upstream}"]
        return Program(self, [*command, *options], **process_options)

    def assert_stops_cleanly(self, program, number=signal.SIGTERM):
        self.assertEqual(program.stop(number), 0, program.stderr()[-3000:])
