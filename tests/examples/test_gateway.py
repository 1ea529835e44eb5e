"""The gateway, with curl and wrk, in front of nginx and of upstreams that stall and die."""
import http.client
import os
import re
import select
import signal
import threading
import time

from harness import EXAMPLES, LOOPBACK, PATIENCE, Case, Program, free_port, is_listening
from harness import read_to_end, reset, wait_until

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
LARGE = os.urandom(3 << 20).hex()
NEVER = 1000 * PATIENCE


def read_through(connection, end=b"\r\n\r\n"):
    got = b""
    while not got.endswith(end):
        byte = connection.recv(1)
        assert byte, f"it ended after {got}"
        got += byte
    return got


def status_of(connection):
    return int(read_through(connection).split()[1])


class GatewayCase(Case):
    def gateway(self, *ports, cores=1, hedge_ms=NEVER, **settings):
        options = [word for name, value in dict(settings, cores=cores, hedge_ms=hedge_ms).items()
                   for word in ("--" + name.replace("_", "-"), value)]
        program = Program(self, [EXAMPLES / "gateway/gateway", "--listen", 0, *options,
                                 *[f"{LOOPBACK}:{port}" for port in ports]])
        self.later(self.check_exit, program)
        return program

    def check_exit(self, gateway):
        self.assert_stops_cleanly(gateway)
        for line in gateway.stderr().splitlines():
            self.assertRegex(line, r"^(asynccancel: )?(\d+-\d+|close:)[ -~]*$")

    def send(self, gateway, request):
        client = self.connect(gateway.port)
        client.sendall(request)
        return client

    def take_request(self, listener):
        server = self.accept(listener)
        return server, read_through(server)

    def assert_logs(self, gateway, text):
        wait_until(lambda: text in gateway.stderr(), f"{text} is logged")

    def metrics(self, gateway):
        page = read_to_end(self.send(gateway, b"GET /metrics?x HTTP/1.0\r\n\r\n")).decode()
        return {name: int(value) for name, value in re.findall(r"gateway_(\w+) (\d+)", page)}


class BeforeNginx(GatewayCase):
    def setUp(self):
        super().setUp()
        self.folder = self.new_folder()
        (self.folder / "large").write_text(LARGE)
        (self.folder / "small").write_text("small")
        _, self.port = self.nginx(self.folder, f"""
            location /who {{ return 200 "$connection $http_x_request_id $request_uri;"; }}
            location /chunked {{ alias {self.folder}/large; sub_filter_types *; sub_filter x x; }}
            """)

    def curl(self, *arguments):
        done = self.run_to_end("curl", "-sS", *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_curl_gets_every_kind_of_body_on_one_connection_with_and_without_tls(self):
        cert, key = self.make_certificate(self.folder, "server")
        for scheme, tls in ("http", {}), ("https", {"tls_cert": cert, "tls_key": key}):
            gateway = self.gateway(self.port, file=self.folder / "large", cores=2, **tls)
            urls = [f"{scheme}://{LOOPBACK}:{gateway.port}/{path}"
                    for path in ("large", "chunked", "file", "small")]
            options = "--cacert", cert, "-w", " %{num_connects}"
            self.assertTrue(self.curl(*options, *urls) == f"{LARGE} 1{LARGE} 0{LARGE} 0small 0")
            self.assertTrue(self.curl(*options, "--http1.0", urls[1]) == f"{LARGE} 1")
            heads = self.curl(*options, "--head", *urls)
            self.assertEqual(re.findall(r"\n\n (\d)", heads), list("1000"))
            self.assertEqual(heads.count(f"Content-Length: {len(LARGE)}"), 2)

    def test_pipelined_requests_are_answered_in_order_over_one_pooled_connection(self):
        requests = b"".join(b"GET /who%d HTTP/1.1\r\nHost: a\r\n\r\n" % n for n in range(200))
        gateway = self.gateway(self.port)
        replies = read_to_end(self.send(gateway, requests + b"GET /small HTTP/1.0\r\n\r\n"))
        found = re.findall(rb"X-Request-Id: (\S+)\r\n.*\r\n\r\n(\d+) (\S+) /who(\d+);", replies)
        self.assertEqual([int(each[3]) for each in found], list(range(200)))
        self.assertEqual(len({each[1] for each in found}), 1)
        self.assertTrue(all(each[0] == each[2] for each in found) and replies.endswith(b"small"))
        self.assertIn(f'{found[7][0].decode()} GET "/who7" 200: ok\n', gateway.stderr())

    def test_wrk_sees_no_error_although_one_upstream_is_killed(self):
        doomed, port = self.nginx(self.folder, "")
        gateway = self.gateway(self.port, port, cores=2, hedge_ms=500)
        threading.Timer(0.5, doomed.kill).start()
        said = self.run_to_end("wrk", "-t1", "-c32", "-d2", "--timeout", PATIENCE,
                               f"http://{LOOPBACK}:{gateway.port}/small").stdout
        self.assertNotRegex(said, "errors|Non-2xx")
        count = int(re.search(r"(\d+) requests in", said)[1])
        self.assertGreater(self.metrics(gateway)["requests_total"], count)
        self.assertIn("upstream: ECONNREFUSED", gateway.stderr())
        self.assertEqual(set(re.findall(r"(?m)^(\d+)-", gateway.stderr())), {"0", "1"})

    def test_a_file_that_has_gone_is_not_found(self):
        gateway = self.gateway(self.port, file=self.folder / "small")
        (self.folder / "small").unlink()
        self.assertEqual(status_of(self.send(gateway, b"GET /file HTTP/1.0\r\n\r\n")), 404)
        (self.folder / "small").mkdir()
        self.assertEqual(status_of(self.send(gateway, b"GET /file HTTP/1.0\r\n\r\n")), 404)


class BeforeRoughPeers(GatewayCase):
    def setUp(self):
        super().setUp()
        self.listener, self.port = self.listen()

    def test_each_deadline_gives_its_status(self):
        for setting, request, status in [
                ("header_ms", GET[:-1], 408), ("idle_ms", POST + b"a", 408),
                ("request_ms", POST, 408), ("request_ms", GET, 504)]:
            client = self.send(self.gateway(self.port, **{setting: 300}), request)
            self.assertRegex(read_to_end(client), rb"(?s)^HTTP/1.1 %d .*Connection: close" % status)
        self.assertEqual(read_to_end(self.take_request(self.listener)[0]), b"")
        self.assertEqual(read_to_end(self.send(self.gateway(self.port, idle_ms=50), b"")), b"")

    def test_limits_and_bad_requests_are_refused_before_the_rest_has_come(self):
        gateway = self.gateway(self.port, body_limit=9, header_ms=NEVER, idle_ms=NEVER)
        start, chunked = GET[:-2], b"Transfer-Encoding: chunked\r\n"
        for request, status in [
                (b"GET /" + b"a" * 9000, 414), (start + b"A: b\r\n" * 1400, 431),
                (start + b"Content-Length: 10\r\nExpect: 100-continue\r\n\r\n", 413),
                (start + chunked + b"\r\n5\r\nabcde\r\n5\r\n", 413),
                (start + chunked + b"Content-Length: 1\r\n\r\n", 400),
                (start + chunked + b"\r\nxyz\r\n", 400),
                (start + b"Transfer-Encoding: gzip, chunked\r\n", 501),
                (start + chunked + b"\r\n1\r\naXX0\r\n", 400),
                (start + chunked + b"\r\n0\r\n\rXHEAD / HTTP/1.1\r\n", 400),
                (start + b"Transfer-Encoding: gzip\r\n", 501),
                (b"CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n", 501),
                (start + b"Host: b\r\n\r\n", 400), (b"GET / HTTP/1.1\r\n\r\n", 400),
                (start + b"A: b\rEvil: c\r\n", 400), (start + b"A: b\0c\r\n", 400),
                (start + b"Content-Length : 1\r\n", 400), (start + b" folded\r\n", 400),
                (start + b"Transfer-Encoding:: chunked\r\n\r\n" + GET, 400),
                (start + chunked + b"\r\n1\na\r\n", 400), (start + chunked + b"\r\n1 2\r\n", 400),
                (start + chunked + b"\r\n1;a\nb\r\n", 400),
                (start + chunked + chunked + b"\r\n", 400), (start + b"\r \r\n", 400),
                (start + b"Transfer-Encoding: chunked, chunked\r\n\r\n", 400),
                (b"POST / HTTP/1.0\r\nConnection: keep-alive\r\n" + chunked + b"\r\n", 400),
                (b"GET / HXXX/1.1\r\n", 400), (b"GET /a\tb HTTP/1.1\r\n", 400),
                (b"GET /HTTP/1. RTSP/1.0\r\n\r\n", 400), (b"GET /HTTP/1.\r\n\r\n", 400),
                (b"GET / HTTP/1.1\r\nHost: a b/c\r\n\r\n", 400), (start + b"A: b\n", 400),
                (b"GET /\xc3\xa9 HTTP/1.1\r\n", 400),
                (b"GET /\x1b[2J HTTP/1.1\r\n", 400), (b"hello\n", 400), (b"GET /\n\n", 400)]:
            self.assertEqual(status_of(self.send(gateway, request)), status, request[-60:])
        self.assertFalse(select.select([self.listener], [], [], 0)[0])

    def test_a_clients_text_stays_text_and_its_body_is_framed_anew(self):
        gateway = self.gateway(self.port)
        client = self.send(gateway, b'\nPUT /%n%0d%0a"\\ HTTP/1.1\r\nx-request-id: forged\r\n'
                           b"Secret: a\r\nConnection: x,secret\r\nHost: %s%n\r\n"
                           b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.assertEqual(status_of(client), 100)
        client.sendall(b"2\r\nab\r\n1;x=y\r\nc\r\n0\r\nTrailer: d\r\n\r\n")
        server, head = self.take_request(self.listener)
        self.assertEqual(head + read_through(server, b"c"),
                         b'PUT /%n%0d%0a"\\ HTTP/1.1\r\nHost: %s%n\r\nContent-Length: 3\r\n'
                         b"X-Request-Id: 0-1\r\nConnection: keep-alive\r\n\r\nabc")
        server.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n")
        self.assertEqual(status_of(client), 204)
        self.assert_logs(gateway, r'0-1 PUT "/%n%0d%0a"\" 204: ok')

    def test_a_reply_is_passed_on_in_a_form_that_its_client_can_read(self):
        chunks = b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
        named = b"Connection: A, Content-Length\r\nA: b\r\nContent-Length: 1\r\n\r\nx"
        for sent, fields, body in (chunks, b"", b"abc"), (named, b"Content-Length: 1\r\n", b"x"):
            client = self.send(self.gateway(self.port), b"GET / HTTP/1.0\r\n\r\n")
            self.take_request(self.listener)[0].sendall(b"HTTP/1.1 200 \r\n" + sent)
            self.assertEqual(read_to_end(client), b"HTTP/1.1 200 \r\n" + fields +
                             b"X-Request-Id: 0-1\r\nConnection: close\r\n\r\n" + body)

    def test_an_empty_line_after_a_body_is_no_request(self):
        client = self.send(self.gateway(self.port, header_ms=50, idle_ms=500), POST + b"body\r\n")
        self.take_request(self.listener)[0].sendall(OK)
        self.assertRegex(read_to_end(client), rb"(?s)^HTTP/1.1 200 .*ok$")

    def test_a_get_goes_past_every_pooled_connection_that_has_gone_stale(self):
        gateway = self.gateway(self.port)
        clients = [self.send(gateway, GET) for _ in range(3)]
        servers = [self.take_request(self.listener)[0] for _ in clients]
        for server in servers:
            server.sendall(OK)
        for client in clients:
            read_through(client, b"ok")
        clients[0].sendall(GET)
        while servers:
            reset(servers.pop(servers.index(select.select(servers, [], [], PATIENCE)[0][0])))
        self.take_request(self.listener)[0].sendall(OK)
        self.assertEqual(status_of(clients[0]), 200)

    def test_a_client_that_hangs_up_stops_its_upstream_request_and_leaves_nothing(self):
        gateway = self.gateway(self.port)
        before = self.metrics(gateway)
        for leave in lambda client: client.close(), reset:
            client = self.send(gateway, GET)
            server, _ = self.take_request(self.listener)
            leave(client)
            self.assertEqual(read_to_end(server), b"")
        self.assert_logs(gateway, '0-3 GET "/" 000: ECONNABORTED')
        for name in "tasks", "io_objects":
            wait_until(lambda: self.metrics(gateway)[name] == before[name], name)

    def test_a_stalled_get_is_hedged_and_the_loser_is_closed(self):
        client = self.send(self.gateway(self.port, self.port, hedge_ms=20), GET)
        (first, head), (second, again) = [self.take_request(self.listener) for _ in range(2)]
        second.sendall(OK)
        self.assertEqual((status_of(client), head, read_to_end(first)), (200, again, b""))

    def test_a_post_finds_the_live_upstream_and_is_never_sent_twice(self):
        gateway = self.gateway(self.port, free_port(), hedge_ms=1000)
        for _ in range(2):
            client = self.send(gateway, POST + b"body")
            reset(self.take_request(self.listener)[0])
            self.assertEqual(status_of(client), 502)
        self.assertFalse(select.select([self.listener], [], [], 0)[0])

    def test_a_pooled_connection_that_its_server_closed_is_not_used(self):
        gateway = self.gateway(self.port)
        idle = gateway.descriptors()
        for _ in range(3):
            client = self.send(gateway, POST + b"body")
            server, _ = self.take_request(self.listener)
            read_through(server, b"body")
            server.sendall(OK)
            self.assertEqual(status_of(client), 200)
            server.close()
            client.close()
            wait_until(lambda: gateway.descriptors() <= idle + 1, "the client has gone")

    def test_a_reply_that_stalls_or_dies_never_passes_for_a_whole_one(self):
        gateway = self.gateway(self.port, idle_ms=500)
        for framing in (b"Content-Length: 9\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n9\r\n",
                        b"\r\n"):
            for fate in reset, lambda server: None:
                reply = http.client.HTTPResponse(self.send(gateway, GET))
                server, _ = self.take_request(self.listener)
                server.sendall(b"HTTP/1.1 200 OK\r\n" + framing + b"part")
                reply.begin()
                fate(server)
                self.assertRaises((http.client.IncompleteRead, ConnectionResetError), reply.read)
                reply.close()

    def test_an_upstream_that_talks_nonsense_is_a_bad_gateway(self):
        gateway = self.gateway(self.port)
        for nonsense in b"nonsense\r\n", b"HTTP/1.1 000 Nothing\r\n\r\n":
            client = self.send(gateway, POST + b"body")
            self.take_request(self.listener)[0].sendall(nonsense)
            self.assertEqual(status_of(client), 502)

    def test_with_no_upstream_it_says_why_and_a_second_gateway_cannot_have_its_port(self):
        gateway = self.gateway(free_port())
        self.assertEqual(status_of(self.send(gateway, GET)), 502)
        self.assert_logs(gateway, "0-1 upstream: ECONNREFUSED")
        self.assertNotRegex(gateway.stderr(), "nobody handled|its handler failed")
        second = self.run_to_end(gateway.process.args[0], "--listen", gateway.port, "localhost:1")
        self.assertIn("address already in use", second.stderr)

    def test_an_early_answer_ends_an_upload_and_its_connection(self):
        size = 32 << 20
        client = self.send(self.gateway(self.port, body_limit=size),
                           POST.replace(b"4", b"%d" % size) + bytes(size))
        server, _ = self.take_request(self.listener)
        server.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        self.assertEqual(status_of(client), 413)
        self.assertRaises(ConnectionResetError, read_to_end, server)

    def test_requests_that_overlap_take_turns_at_the_upstreams(self):
        other, port = self.listen()
        gateway = self.gateway(self.port, port)
        head = POST[:-2] + b"Expect: 100-continue\r\n\r\n"
        clients = [self.send(gateway, head) for _ in range(4)]
        self.assertEqual([status_of(client) for client in clients], [100] * 4)
        for client in clients:
            client.sendall(b"body")
        for listener in [self.listener, other] * 2:
            self.assertTrue(self.take_request(listener)[1].startswith(b"POST"))

    def test_a_shutdown_closes_the_idle_finishes_the_busy_and_then_cancels(self):
        gateway = self.gateway(self.port, grace_ms=NEVER)
        idle, busy = self.send(gateway, b""), self.send(gateway, GET)
        server, _ = self.take_request(self.listener)
        stuck = self.send(gateway, GET)
        self.take_request(self.listener)
        gateway.process.send_signal(signal.SIGTERM)
        self.assertEqual(read_to_end(idle), b"")
        wait_until(lambda: not is_listening(gateway.port), "the intake stops")
        server.sendall(OK)
        self.assertRegex(read_to_end(busy), rb"Connection: close\r\n\r\nok$")
        time.sleep(0.06)  # two signals within 50 ms are one
        self.assertEqual((gateway.stop(signal.SIGINT), read_to_end(stuck)), (0, b""))
        self.assertIn('0-2 GET "/" 000: cancelled', gateway.stderr())
