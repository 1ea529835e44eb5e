import http.server
import os
import re
import resource
import select
import signal
import socket
import time
import unittest

from harness import (PATIENCE, SANITIZED, Case, free_port, is_listening, read_to_end, reset,
                     wait_until)

BODY = os.urandom(1 << 20).hex()


class Pages(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = (BODY if self.path == "/large" else "ok").encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Proxy(Case):
    def open(self, *options):
        self.listener, port = self.listen()
        return self.proxy(port, *options)

    def pair(self, proxy):
        return self.connect(proxy.port), self.accept(self.listener)

    def assert_passes(self, sender, receiver):
        sender.sendall(b"ping")
        self.assertEqual(receiver.recv(4), b"ping")

    def test_curl_and_wrk(self):
        proxy = self.proxy(self.serve(Pages).server_address[1])
        url = f"http://127.0.0.1:{proxy.port}"
        self.assertTrue(self.run_to_end("curl", "-sS", url + "/large").stdout == BODY)
        report = self.run_to_end("wrk", "-t1", "-c16", "-d1s", "--timeout=30s", url).stdout
        self.assertGreater(int(re.search(r"(\d+) requests in", report)[1]), 0)
        self.assertNotRegex(report, "Socket errors|Non-2xx")
        self.assert_stops_cleanly(proxy)
        self.assertEqual(proxy.stderr(), "")

    def test_redis_benchmark(self):
        _, port = self.redis()
        proxy = self.proxy(port)
        done = self.run_to_end("redis-benchmark", "-p", proxy.port, "-n", 20000, "-P", 4, "-q",
                               "incr", "counter")
        self.assertEqual(done.returncode, 0)
        self.assertEqual(self.run_to_end("redis-cli", "-p", port, "get", "counter").stdout,
                         "20000\n")
        self.assert_stops_cleanly(proxy, signal.SIGINT)

    def test_half_close_passes_each_way(self):
        proxy = self.open()
        for first, second in self.pair(proxy), reversed(self.pair(proxy)):
            for sender, receiver in (first, second), (second, first):
                sender.sendall(b"last words")
                sender.shutdown(socket.SHUT_WR)
                self.assertEqual(read_to_end(receiver), b"last words")
        self.assert_stops_cleanly(proxy)

    def test_a_reset_passes_as_a_reset(self):
        client, server = self.pair(self.open())
        self.assert_passes(client, server)
        reset(server)
        self.assertRaises(ConnectionResetError, client.recv, 1)

    def test_an_answer_that_comes_during_an_upload_arrives_whole(self):
        proxy = self.open()
        client, server = self.pair(proxy)
        self.assert_passes(client, server)
        proxy.process.send_signal(signal.SIGSTOP)
        client.sendall(bytes(10000))
        server.sendall(b"x" * 3000)
        reset(server)
        proxy.process.send_signal(signal.SIGCONT)
        self.assertEqual(len(self.enter(client.makefile("rb")).read(3000)), 3000)
        self.assertRaises(ConnectionResetError, client.recv, 1)

    def test_a_slow_reader_is_not_idle(self):
        client, server = self.pair(self.open("--idle-timeout-ms", 1000))
        server.setblocking(False)
        for _ in range(100):
            while select.select([], [server], [], 0)[1]:
                server.send(bytes(1 << 16))
            self.assertTrue(client.recv(20000))
            time.sleep(0.02)

    def test_a_stalled_reader_holds_the_writer_back_and_loses_nothing(self):
        proxy = self.open()
        client, server = self.pair(proxy)
        before, sent = proxy.memory(), 0
        client.setblocking(False)
        while select.select([], [client], [], 0.5)[1]:
            sent += client.send(bytes(1 << 16))
            self.assertLess(sent, 256 << 20)
        if not SANITIZED:
            self.assertLess(proxy.memory() - before, 1 << 20)
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(len(read_to_end(server)), sent)

    def test_one_idle_deadline_serves_both_directions(self):
        client, server = self.pair(self.open("--idle-timeout-ms", 1000))
        for _ in range(15):
            time.sleep(0.1)
            quiet_from = time.monotonic()
            self.assert_passes(server, client)
        for end in client, server:
            self.assertRaises(ConnectionResetError, end.recv, 1)
        self.assertGreaterEqual(time.monotonic() - quiet_from, 1)

    def test_an_upstream_that_refuses_or_never_answers(self):
        _, full = self.listen(backlog=0)
        self.connect(full)
        for port, message in (free_port(), "ECONNREFUSED"), (full, "timed out"):
            proxy = self.proxy(port, "--connect-timeout-ms", 50)
            self.assertEqual(self.connect(proxy.port).recv(1), b"")
            self.assert_stops_cleanly(proxy)
            self.assertIn(message, proxy.stderr())

    def test_connections_over_the_limit_wait(self):
        proxy = self.open("--max-connections", 1)
        first, upstream = self.pair(proxy)
        second = self.connect(proxy.port)
        self.assertFalse(select.select([self.listener], [], [], 0.3)[0])
        first.close()
        upstream.close()
        self.assert_passes(second, self.accept(self.listener))

    def test_shutdown_stops_accepting_and_lets_connections_finish(self):
        proxy = self.open("--grace-ms", 600000)
        client, server = self.pair(proxy)
        proxy.process.terminate()
        wait_until(lambda: not is_listening(proxy.port), "it stops accepting")
        self.assert_passes(client, server)
        time.sleep(0.06)  # two signals within 50 ms are one
        self.assertEqual(proxy.stop(), 0)  # a second signal skips the rest of the grace period
        self.assertEqual(client.recv(1), b"")

    def test_a_transfer_that_outlasts_the_grace_period_is_reset(self):
        proxy = self.open("--grace-ms", 100)
        client, server = self.pair(proxy)
        self.assert_passes(server, client)
        self.assert_stops_cleanly(proxy)
        self.assertRaises(ConnectionResetError, client.recv, 1)

    def test_a_silent_client_is_cut_off_after_the_grace_period(self):
        proxy = self.open("--grace-ms", 200)
        client, _ = self.pair(proxy)
        began = time.monotonic()
        self.assert_stops_cleanly(proxy)
        self.assertGreaterEqual(time.monotonic() - began, 0.2)
        self.assertEqual(client.recv(1), b"")

    def test_sigusr1_prints_the_tasks(self):
        proxy = self.open()
        self.assert_passes(*self.pair(proxy))
        proxy.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: proxy.stderr().count("relay [for") == 1, "the dump")
        self.assertRegex(proxy.stderr(), r"(?s)intake .* accept .*wait_for_idle \[.* left\]")

    @unittest.skipIf(SANITIZED, "the sanitizer's memory would be measured")
    def test_an_idle_connection_takes_under_two_kibibytes(self):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        count = min(5000, most // 2 - 50)
        proxy = self.open("--idle-timeout-ms", PATIENCE * 10000)
        before = proxy.memory()
        for _ in range(count):
            client, server = self.pair(proxy)
            self.assert_passes(client, server)
            self.assert_passes(server, client)
        each = (proxy.memory() - before) / count
        print(f"{each:.0f} bytes for each of {count} idle connections")
        self.assertLess(each, 2048)
