import collections
import http.server
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from harness import EXAMPLES, PATIENCE, Case, free_port, wait_until


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path.rsplit("/", 1)[1]
        with site.lock:
            site.hits[name] += 1
            site.now += 1
            site.most = max(site.most, site.now)
        time.sleep(0.05)
        with site.lock:
            site.now -= 1
        first_tries = site.hits[name] < 3
        status = 404 if name == "missing" else 503 if name == "busy" and first_tries else 200
        status = int(name[1:]) if name[:1] == "=" else status
        whole = name != "stalls" and not (name == "breaks" and first_tries)
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(self.path) + (not whole)))
        if status == 429:
            self.send_header("Retry-After", self.path.split("/")[1])
        self.end_headers()
        self.wfile.write(self.path.encode())
        if name == "stalls":
            self.rfile.read(1)


class Fetch(Case):
    def setUp(self):
        super().setUp()
        self.site = self.serve(Site)
        self.site.lock, self.site.hits = threading.Lock(), collections.Counter()
        self.site.now = self.site.most = 0
        self.folder = Path(self.enter(tempfile.TemporaryDirectory()))

    def command(self, options, *paths):
        port = self.site.server_address[1]
        urls = [f"http://127.0.0.1:{port}{path}" if path[0] == "/" else path for path in paths]
        return [EXAMPLES / "fetch", *options.split(), *urls]

    def fetch(self, status, options, *paths):
        done = self.run_to_end(*self.command(options, *paths), cwd=self.folder)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr

    def files(self):
        return {path.name: path.read_text() for path in self.folder.iterdir()}

    def test_it_keeps_to_its_limit(self):
        said = self.fetch(0, "--jobs 3", *[f"/{i}" for i in range(12)])
        self.assertEqual(self.files(), {str(i): f"/{i}" for i in range(12)})
        self.assertIn(self.site.most, (2, 3))
        self.assertIn("12 of 12 saved, 0 failed, 26 bytes", said)

    def test_no_file_is_overwritten(self):
        (self.folder / "a").write_text("mine")
        self.fetch(0, "--jobs 1", "/x/a", "/y/a", "/")
        self.assertEqual(self.files(), {"a": "mine", "a.1": "/x/a", "a.2": "/y/a",
                                        "index.html": "/"})

    def test_it_retries_only_what_may_pass(self):
        said = self.fetch(1, "", "/busy", "/breaks", "/missing", f"127.0.0.1:{free_port()}/dead")
        self.assertEqual(self.files(), {"busy": "/busy", "breaks": "/breaks"})
        self.assertEqual(self.site.hits, {"busy": 3, "breaks": 3, "missing": 1})
        self.assertIn("missing: HTTP status 404", said)
        self.assertRegex(said, "dead: Could.* connect")

    def test_only_a_success_is_saved_and_a_lasting_error_is_not_retried(self):
        statuses = 300, 302, 304, 501
        said = self.fetch(1, "", *[f"/={status}" for status in statuses])
        self.assertEqual((self.files(), set(self.site.hits.values())), ({}, {1}))
        for status in statuses:
            self.assertIn(f"HTTP status {status}", said)

    def test_retry_after_is_obeyed_if_there_is_time(self):
        began = time.monotonic()
        self.fetch(1, "--retries 1", "/1/=429")
        self.assertGreaterEqual(time.monotonic() - began, 1)
        self.assertIn("HTTP status 429", self.fetch(1, "--retries 1", "/9999/=429"))
        self.assertEqual(self.site.hits["=429"], 3)

    def test_deadlines_for_each_and_for_all(self):
        self.assertIn("stalls: timed out", self.fetch(1, "--timeout-ms 1000", "/stalls", "/a"))
        said = self.fetch(1, "--total-timeout-ms 300 --jobs 1", "/stalls", "/b")
        self.assertIn("fetch: timed out", said)
        self.assertEqual(self.files(), {"a": "/a"})

    def test_ctrl_c_leaves_only_whole_files(self):
        self.check_signal(signal.SIGINT)

    def test_a_hang_up_leaves_only_whole_files(self):
        self.check_signal(signal.SIGHUP)

    def check_signal(self, number):
        process = self.start(self.command("--jobs 1", "/a", "/stalls", "/b"), cwd=self.folder,
                             stderr=subprocess.DEVNULL,
                             preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
        wait_until(lambda: self.site.hits["stalls"], "the second download")
        self.assertEqual(len(self.files()), 2)
        process.send_signal(number)
        self.assertEqual(process.wait(PATIENCE), 130)
        self.assertEqual(self.files(), {"a": "/a"})
