"""The README's server, the proxy and the gateway, with wrk at 5,000 connections. wrk compares every
reply with the right one. Handshakes are slow, so TLS has 500 unless TLS_CROWD says otherwise."""
import os
import random
import resource
import signal
import string
import subprocess

from harness import EXAMPLES, LOOPBACK, PATIENCE, Case, Program, free_port, is_listening, wait_until

CONNECTIONS = 5000
TLS_CONNECTIONS = int(os.environ.get("TLS_CROWD", 500))
BODY = "".join("".join(random.Random(n).choices(string.ascii_letters, k=99)) + "\n"
               for n in range(30))

SCRIPT = """
local body, threads = [[\n%s]], {}
right, wrong = 0, 0
function setup(thread) threads[1] = thread end
function init(args) goal = tonumber(args[1]) end
function response(status, headers, got)
  if status == 200 and got == body then right = right + 1 else wrong = wrong + 1 end
  if right + wrong == goal then print("enough") io.flush() end
end
function done()
  print("right " .. threads[1]:get("right") .. " wrong " .. threads[1]:get("wrong"))
end
""" % BODY

# An echo of this is a reply. wrk checks that its first call gives a request, and does not send it.
AS_ECHO = """
local calls = 0
function request()
  calls = calls + 1
  if calls == 1 then return wrk.format() end
  return "HTTP/1.1 200 OK\\r\\nContent-Length: " .. #body .. "\\r\\n\\r\\n" .. body
end
"""


class Crowd(Case):
    def setUp(self):
        super().setUp()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if most < 3 * CONNECTIONS:
            self.skipTest("the limit on descriptors is too low")
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.folder = self.new_folder()
        cert, key = self.make_certificate(self.folder, "server")
        self.modes = {"http": [], "https": ["--tls-cert", cert, "--tls-key", key]}

    def load(self, scheme, port, script):
        """Loads until there have been four replies for each connection."""
        (self.folder / "check.lua").write_text(script)
        count = TLS_CONNECTIONS if scheme == "https" else CONNECTIONS
        wrk = self.start(["wrk", "-t1", f"-c{count}", "-d200", "--timeout", 200, "-s",
                          self.folder / "check.lua", f"{scheme}://{LOOPBACK}:{port}/body", "--",
                          4 * count], stdout=subprocess.PIPE, text=True)
        self.assertIn("enough\n", wrk.stdout)
        wrk.send_signal(signal.SIGINT)
        said = wrk.stdout.read()
        self.assertNotIn("Socket errors", said)
        self.assertRegex(said, r"right \d+ wrong 0\n")

    def test_the_readmes_server_alone_and_behind_the_proxy(self):
        port = free_port()
        server = self.start([EXAMPLES.parents[1] / "tests/readme_server"],
                            env={**os.environ, "PORT": str(port)},
                            stderr=self.enter(open(os.devnull, "w")))
        wait_until(lambda: is_listening(port), "the server listens")
        self.load("http", port, SCRIPT + AS_ECHO)
        for scheme, options in self.modes.items():
            proxy = self.proxy(port, *options)
            self.load(scheme, proxy.port, SCRIPT + AS_ECHO)
            self.assert_stops_cleanly(proxy)
        server.send_signal(signal.SIGTERM)
        self.assertEqual(server.wait(PATIENCE), 0)

    def test_the_gateway(self):
        (self.folder / "body").write_text(BODY)
        _, upstream = self.nginx(self.folder, "")
        for scheme, options in self.modes.items():
            gateway = Program(self, [EXAMPLES / "gateway/gateway", "--listen", 0, "--cores", 1,
                                     "--header-ms", 99000, *options, f"{LOOPBACK}:{upstream}"])
            self.load(scheme, gateway.port, SCRIPT)
            self.assert_stops_cleanly(gateway)
