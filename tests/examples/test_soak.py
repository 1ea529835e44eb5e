"""The proxy under every kind of rough treatment at once. SOAK_SECONDS sets how long each
of the two runs takes."""
import collections
import concurrent.futures
import functools
import os
import random
import resource
import signal
import socket
import ssl
import threading
import time

from harness import LOOPBACK, PATIENCE, SANITIZED, Case, Echo, reset, wait_until

SECONDS = float(os.environ.get("SOAK_SECONDS", 4))
CLIENTS, PIECE = 8, 1 << 16
BYTES = random.Random(1).randbytes(1 << 23)


def some_bytes(rng):
    start = rng.randrange(1000)
    return BYTES[start:start + int(2 ** rng.uniform(0, 23))]


def send_all(connection, data):
    try:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def visit_plainly(port, rng):
    """One connection. Returns how it went, and raises if a byte that came back was wrong."""
    data = some_bytes(rng)
    manner = rng.choice(["whole", "whole", "reset", "stall"])
    got = bytearray()
    with socket.create_connection((LOOPBACK, port), PATIENCE) as connection:
        sender = threading.Thread(target=send_all, args=(connection, data))
        sender.start()
        time.sleep(rng.uniform(0, 0.4) if manner == "stall" else 0)
        try:
            while chunk := connection.recv(1 << 16):
                got += chunk
                if manner == "reset":
                    connection.shutdown(socket.SHUT_RDWR)
                    break
        except TimeoutError:
            raise
        except OSError:
            pass
        sender.join()
        if manner == "reset":
            reset(connection)
    assert got == data[:len(got)], "wrong bytes came back"
    return "whole" if got == data else "cut"


def visit_securely(port, rng, context):
    """The same over TLS. Python cannot read and write that at once, so they take turns."""
    data = some_bytes(rng)
    manner = rng.choice(["whole", "whole", "reset", "stall", "vanish"])
    with socket.create_connection((LOOPBACK, port), PATIENCE) as plain:
        try:
            with context.wrap_socket(plain, server_hostname=LOOPBACK) as connection:
                for at in range(0, len(data), PIECE):
                    connection.sendall(data[at:at + PIECE])
                    if manner in ("reset", "vanish") and rng.random() < 0.3:
                        (reset if manner == "reset" else ssl.SSLSocket.close)(connection)
                        return "cut"
                    time.sleep(rng.uniform(0, 0.4) if manner == "stall" and not at else 0)
                    with connection.makefile("rb") as reader:
                        got = reader.read(len(data[at:at + PIECE]))
                    assert got == data[at:at + len(got)], "wrong bytes came back"
                    if got != data[at:at + PIECE]:
                        return "cut"
                connection.unwrap()
        except TimeoutError:
            raise
        except OSError:
            return "cut"
    return "whole"


def keep_visiting(visit, port, seed, seconds):
    rng, outcomes, until = random.Random(seed), collections.Counter(), time.monotonic() + seconds
    while time.monotonic() < until:
        try:
            outcomes[visit(port, rng)] += 1
        except (ConnectionRefusedError, ConnectionResetError):
            outcomes["refused"] += 1
            time.sleep(0.01)
    return outcomes


class Soak(Case):
    def storm(self, proxy, seconds, meanwhile=lambda: None):
        with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
            seeds = range(self.storms * CLIENTS, (self.storms + 1) * CLIENTS)
            self.storms += 1
            visits = [pool.submit(keep_visiting, self.visit, proxy.port, seed, seconds)
                      for seed in seeds]
            time.sleep(seconds / 2)
            meanwhile()
            outcomes = sum((each.result() for each in visits), collections.Counter())
        print(dict(outcomes))
        return outcomes

    def test_plain(self):
        self.visit = visit_plainly
        self.check_every_byte_is_right_and_nothing_is_left_behind()

    def test_tls(self):
        cert, key = self.make_certificate(self.new_folder(), "server")
        self.visit = functools.partial(visit_securely,
                                       context=ssl.create_default_context(cafile=cert))
        self.check_every_byte_is_right_and_nothing_is_left_behind("--tls-cert", cert,
                                                                  "--tls-key", key)

    def check_every_byte_is_right_and_nothing_is_left_behind(self, *options):
        self.storms, phase = 0, SECONDS / 4
        upstream = self.serve(Echo)
        port = upstream.server_address[1]
        proxy = self.proxy(port, "--idle-timeout-ms", 250, "--grace-ms", 50, *options)
        descriptors, memory = proxy.descriptors(), proxy.memory()
        self.assertGreater(self.storm(proxy, phase)["whole"], 0)

        limits = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (descriptors + 5, limits[1]))
        self.assertGreater(self.storm(proxy, phase)["cut"], 0)
        resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, limits)

        self.storm(proxy, phase, lambda: (upstream.shutdown(), upstream.server_close()))
        self.serve(Echo, port)
        wait_until(lambda: proxy.descriptors() == descriptors, "the descriptors are closed")
        if not SANITIZED:  # which holds freed memory back, and checks for leaks at the exit
            self.assertLess(proxy.memory() - memory, 2 << 20)

        self.storm(proxy, phase, lambda: proxy.process.send_signal(signal.SIGTERM))
        self.assertEqual(proxy.process.wait(PATIENCE), 0, proxy.stderr()[-3000:])
