import signal

from harness import EXAMPLES, Case, Program, free_port, read_to_end, wait_until


class Fanout(Case):
    def fanout(self, ports, deadline_ms):
        servers = [f"127.0.0.1:{port}" for port in ports]
        command = [EXAMPLES / "fanout", "--listen", 0, "--deadline-ms", deadline_ms, *servers]
        program = Program(self, command)
        self.client = self.connect(program.port)
        self.replies = self.enter(self.client.makefile("rb"))
        return program

    def ask(self, line):
        self.client.sendall(line)
        lines = iter(lambda: self.replies.readline().rstrip(b"\n"), b"")
        return [line.decode().split(" ", 1)[1] for line in lines]

    def store(self, port, key, value):
        self.assertEqual(self.run_to_end("redis-cli", "-p", port, "set", key, value).stdout, "OK\n")

    def test_it_answers_with_what_came_in_time_and_late_replies_go_nowhere(self):
        (_, quick), (frozen, slow) = self.redis(), self.redis()
        for port in quick, slow:
            self.store(port, "a", f"a{port}")
            self.store(port, "b", f"b{port}")
        fanout = self.fanout([quick, slow, free_port()], 500)
        frozen.send_signal(signal.SIGSTOP)
        answers = self.ask(b"a\n")
        self.assertEqual(answers[:2], [f"= a{quick}", "timed out"])
        self.assertRegex(answers[2], "ENOTCONN|ECONNREFUSED")
        frozen.send_signal(signal.SIGCONT)
        self.assertEqual(self.ask(b"b\r\n")[:2], [f"= b{quick}", f"= b{slow}"])
        self.assert_stops_cleanly(fanout)

    def test_keys_and_values_stay_text_and_requests_may_be_pipelined(self):
        _, port = self.redis()
        self.store(port, "x %s y", "two\nlines")
        fanout = self.fanout([port], 30000)
        self.assertEqual(self.ask(b"x %s y\nmissing\n"), ["= two\\x0alines"])
        self.assertEqual(self.ask(b""), ["no such key"])
        self.assertEqual(self.ask(b"x %s y\0z\n"), ["no such key"])
        self.client.sendall(b"k" * 4096)
        self.client.sendall(b"k")
        self.assertIn(b"more than 4095 bytes", self.replies.readline())
        self.assert_stops_cleanly(fanout)

    def test_more_keys_than_its_buffer_holds_are_held_back_and_all_answered(self):
        self.fanout([self.redis()[1]], 30000)
        self.client.sendall(b"".join(b"a-rather-long-key-%d\n" % i for i in range(500)))
        self.assertEqual([self.ask(b"") for _ in range(500)], [["no such key"]] * 500)

    def test_it_reconnects_to_a_server_that_comes_back(self):
        server, port = self.redis()
        fanout = self.fanout([port], 30000)
        self.assertEqual(self.ask(b"a\n"), ["no such key"])
        server.kill()
        server.wait()
        for _ in range(2):
            self.assertRegex(self.ask(b"a\n")[0], "ENOTCONN|ECONNREFUSED")
        self.redis(port)
        self.assertEqual(self.ask(b"a\n"), ["no such key"])
        self.assert_stops_cleanly(fanout)

    def test_a_hang_up_or_a_shutdown_cancels_the_request(self):
        silent, port = self.listen()
        fanout = self.fanout([port], 600000)
        leaver = self.connect(fanout.port)
        leaver.sendall(b"first\n")
        upstream = self.accept(silent)
        self.assertIn(b"first", upstream.recv(99))
        leaver.close()
        wait_until(lambda: "cancelled" in fanout.stderr(), "the cancel")
        self.client.sendall(b"second\n")
        self.assertIn(b"second", upstream.recv(99))
        self.assert_stops_cleanly(fanout)
        self.assertEqual(read_to_end(self.client), b"")
        self.assertEqual(fanout.stderr(), "fanout: a request was cancelled\n" * 2)
