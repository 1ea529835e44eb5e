"""The proxy under every kind of rough treatment at once. SOAK_SECONDS sets how long."""
import collections
import concurrent.futures
import os
import random
import resource
import signal
import socket
import threading
import time

from harness import LOOPBACK, PATIENCE, SANITIZED, Case, Echo, reset, wait_until

SECONDS = float(os.environ.get("SOAK_SECONDS", 4))
CLIENTS = 8
BYTES = random.Random(1).randbytes(1 << 23)


def send_all(connection, data):
    try:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def visit(port, rng):
    """One connection. Returns how it went, and raises if a byte that came back was wrong."""
    start = rng.randrange(1000)
    data = BYTES[start:start + int(2 ** rng.uniform(0, 23))]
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


def keep_visiting(port, seed, seconds):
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
            visits = [pool.submit(keep_visiting, proxy.port, seed, seconds) for seed in seeds]
            time.sleep(seconds / 2)
            meanwhile()
            outcomes = sum((each.result() for each in visits), collections.Counter())
        print(dict(outcomes))
        return outcomes

    def test_every_byte_is_right_and_nothing_is_left_behind(self):
        self.storms, phase = 0, SECONDS / 4
        upstream = self.serve(Echo)
        port = upstream.server_address[1]
        proxy = self.proxy(port, "--idle-timeout-ms", 250, "--grace-ms", 50)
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
