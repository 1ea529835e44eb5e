"""The proxy as a TLS server, with Python's ssl, curl and openssl s_client as its clients."""
import os
import ssl
import subprocess
import tempfile
import threading

from harness import EXAMPLES, PATIENCE, Case, Echo, read_to_end, reset, wait_until
from test_proxy import BODY, Pages


class Tls(Case):
    def setUp(self):
        super().setUp()
        self.folder = self.new_folder()
        self.cert, self.key = self.make_certificate(self.folder, "server")

    def terminator(self, upstream, *options):
        return self.proxy(upstream, "--tls-cert", self.cert, "--tls-key", self.key, *options)

    def dial(self, proxy, version=ssl.TLSVersion.TLSv1_3):
        context = ssl.create_default_context(cafile=self.cert)
        context.maximum_version = version
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
        return self.enter(context.wrap_socket(self.connect(proxy.port), server_hostname="127.0.0.1",
                                              suppress_ragged_eofs=False))

    def test_python_gets_every_byte_and_then_a_close_notify(self):
        listener, port = self.listen()
        proxy, data = self.terminator(port), os.urandom(5 << 20)
        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            client, server = self.dial(proxy, version), self.accept(listener)
            sender = threading.Thread(target=lambda: (server.sendall(data), server.close()))
            sender.start()
            self.assertTrue(read_to_end(client) == data)
            sender.join()
            client.unwrap()
        self.assert_stops_cleanly(proxy)
        self.assertEqual(proxy.stderr(), "")

    def test_a_broken_transfer_never_ends_cleanly_in_either_direction(self):
        listener, port = self.listen()
        proxy = self.terminator(port)
        client, server = self.dial(proxy), self.accept(listener)
        server.sendall(b"part")
        self.assertEqual(client.recv(4), b"part")
        reset(server)
        self.assertRaises((ConnectionResetError, ssl.SSLError), client.recv, 1)
        client, server = self.dial(proxy), self.accept(listener)
        client.sendall(b"part")
        self.assertEqual(server.recv(4), b"part")
        client.close()  # with no close_notify
        self.assertRaises(ConnectionResetError, server.recv, 1)

    def test_curl(self):
        proxy = self.terminator(self.serve(Pages).server_address[1])
        url = f"https://127.0.0.1:{proxy.port}/large"
        for version in "1.2", "1.3":
            got = self.run_to_end("curl", "-sS", "--cacert", self.cert, "--tls-max", version, url)
            self.assertTrue(got.stdout == BODY, got.stderr)
        self.assert_stops_cleanly(proxy)

    def test_s_client_updates_its_keys(self):
        proxy = self.terminator(self.serve(Echo).server_address[1])
        said = self.enter(tempfile.TemporaryFile())
        client = self.start(["openssl", "s_client", "-connect", f"127.0.0.1:{proxy.port}",
                             "-CAfile", self.cert], stdin=subprocess.PIPE, stdout=said,
                            stderr=said, bufsize=0)
        for line, answer in (b"one\n", b"one\n"), (b"K\n", b"KEYUPDATE"), (b"two\n", b"two\n"):
            client.stdin.write(line)
            wait_until(lambda: os.pread(said.fileno(), 1 << 20, 0).count(b"\n" + answer), answer)
        client.stdin.close()
        self.assertEqual(client.wait(PATIENCE), 0)

    def test_garbage_is_reported_and_the_next_client_is_served(self):
        proxy = self.terminator(self.serve(Echo).server_address[1])
        self.connect(proxy.port).sendall(bytes(range(200)))
        wait_until(lambda: "TLS: wrong version number" in proxy.stderr(), "the report")
        client = self.dial(proxy)
        client.sendall(b"ping")
        self.assertEqual(client.recv(4), b"ping")

    def test_files_as_people_save_them_work_and_wrong_ones_are_named(self):
        both = self.folder / "both.pem"
        text = self.cert.read_bytes() + self.key.read_bytes()
        both.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
        self.dial(self.proxy(self.listen()[1], "--tls-cert", both, "--tls-key", both))
        other_key = self.make_certificate(self.folder, "other")[1]
        for cert, key, cause in [(self.folder / "none", self.key, "ENOENT"),
                                 (self.key, self.key, "no start line"),
                                 (self.cert, other_key, "mismatch")]:
            done = self.run_to_end(EXAMPLES / "proxy", "--listen", 0, "--upstream", "localhost:1",
                                   "--tls-cert", cert, "--tls-key", key)
            self.assertEqual(done.returncode, 2)
            self.assertIn(cause, done.stderr)
