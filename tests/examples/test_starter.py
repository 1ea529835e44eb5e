import signal

from harness import EXAMPLES, Case, free_port, is_listening, read_to_end, wait_until

SET = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$2\r\nhi\r\n"
REFUSED = [(b"PING\n", b"use redis-cli"), (b"get a key whose name is long\r\n", b"use redis-cli"),
           (b"*-1\r\n", b"use redis-cli"), (b"*9\r\n", b"too many"),
           (b"*1\r\n$1048577\r\n", b"1 MiB"), (b"*1\r\n+PING\r\n", b"size"),
           (b"*1\r\n$" + b"9" * 30 + b"\r\n", b"size"),
           (b"*1\r\n$2\r\nPING\r\n", b"longer than")]


class Starter(Case):
    def setUp(self):
        super().setUp()
        self.port = free_port()
        self.server = self.start([EXAMPLES / "starter", self.port],
                                 stderr=self.enter((self.new_folder() / "log").open("w")))
        wait_until(lambda: is_listening(self.port), "the starter listens")

    def ask(self, *words, **options):
        return self.run_to_end("redis-cli", "-p", self.port, *words, **options).stdout.strip()

    def test_redis_cli_talks_to_it(self):
        largest = "x" * (1 << 20)
        self.assertEqual([self.ask("ping"), self.ask("set", "a b", "é"), self.ask("get", "a b"),
                          self.ask("set", "", ""), self.ask("del", ""), self.ask("del", ""),
                          self.ask("-x", "set", "k", input=largest), self.ask("GET", "k")],
                         ["PONG", "OK", "é", "OK", "1", "0", "OK", largest])
        self.assertIn("unknown command", self.ask("get"))
        self.server.send_signal(signal.SIGINT)
        self.assertEqual(self.server.wait(), 0)

    def test_a_bad_request_is_told_why_and_ends_its_connection(self):
        for request, cause in REFUSED:
            client = self.connect(self.port)
            client.sendall(request)
            self.assertRegex(read_to_end(client), b"^-ERR .*" + cause)

    def test_a_drain_closes_the_idle_and_finishes_a_request_that_has_begun(self):
        idle, busy = self.connect(self.port), self.connect(self.port)
        busy.sendall(SET + SET[:9])
        self.assertEqual(busy.recv(9), b"+OK\r\n")
        self.server.terminate()
        self.assertEqual(read_to_end(idle), b"")
        busy.sendall(SET[9:])
        self.assertEqual(read_to_end(busy), b"+OK\r\n")
        self.assertEqual(self.server.wait(), 0)

    def test_a_bad_port_is_named(self):
        for port, status, cause in ("80x", 2, "usage"), ("", 2, "usage"), (self.port, 1, "in use"):
            done = self.run_to_end(EXAMPLES / "starter", port)
            self.assertEqual(done.returncode, status)
            self.assertIn(cause, done.stderr)
