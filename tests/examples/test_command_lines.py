import json

from harness import EXAMPLES, Case

TOUR = {
    "cancel": ["asked the worker", "cancelled while", "closes the stream", "outcome: cancelled"],
    "token": ["cancels the session", "closes its timer", "outcome: cancelled"],
    "timeout": ["frame in time", "camera: cancelled", "outcome: timed out"],
    "gather": ["a: answered", "b: cleaned up", "c: cleaned up", "outcome: timed out"],
    "shutdown": ["stops the workers", "uplink: cancelled", "watcher: cancelled", "outcome: ok"],
}
TOUR["cancel_coroutine"] = TOUR["cancel"]

BAD = [
    ("proxy", "", "are required"),
    ("proxy", "--listen 70000 --upstream a:1", "--listen must be a whole number from 0 to 65535"),
    ("proxy", "--listen 0 --upstream a", "'a' is not HOST:PORT"),
    ("proxy", "--listen 0 --upstream ::1:80", "is not HOST:PORT"),
    ("proxy", "--listen 0 --upstream http://a:80", "is not HOST:PORT"),
    ("proxy", "--listen 0 --upstream a:x", "the port must be"),
    ("proxy", "--listen 0 --upstream a:1 --grace-ms 5s", "not '5s'"),
    ("proxy", "--listen 0 --upstream a:1 --max-connections 0", "from 1 to"),
    ("proxy", "--listen 0 --upstream a:1 extra", "'extra' is not an option"),
    ("proxy", "--listen", "--listen needs a value"),
    ("proxy", "--wrong", "there is no option --wrong"),
    ("gateway/gateway", "a:1", "--listen is required"),
    ("gateway/gateway", "--listen 0", "name from 1 to 16 upstreams"),
    ("gateway/gateway", "--listen 0 --cores 0 a:1", "from 1 to 256"),
    ("gateway/gateway", "--listen 0 --tls-key k a:1", "go together"),
    ("gateway/gateway", "--listen 0 --file none a:1", "cannot read 'none'"),
    ("fanout", "--listen 0", "name from 1 to 32 Redis servers"),
    ("fanout", "a:1", "--listen is required"),
    ("fetch", "", "at least one URL"),
    ("fetch", "http://", "is not a URL"),
    ("fetch", "file:///dev/null", "is not http or https"),
    ("fetch", "-x", "there is no option -x"),
]


class CommandLines(Case):
    def test_each_pattern_of_the_tour_tells_its_story_in_order(self):
        for name, story in TOUR.items():
            done = self.run_to_end(EXAMPLES / f"tour_{name}")
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            self.assertRegex(done.stdout, "(?s)" + ".*".join(story))

    def test_help(self):
        for name in "proxy", "fanout", "fetch":
            done = self.run_to_end(EXAMPLES / name, "--help")
            self.assertEqual(done.returncode, 0)
            self.assertRegex(done.stdout, f"(?s)^Usage: {name} .*-ms N .*default")

    def test_bad_arguments_are_named(self):
        for name, arguments, message in BAD:
            done = self.run_to_end(EXAMPLES / name, *arguments.split())
            self.assertEqual(done.returncode, 2, done.stderr)
            self.assertIn(message, done.stderr)

    def test_a_port_that_is_taken(self):
        _, port = self.listen()
        for name, *rest in ("proxy", "--upstream", "[::1]:1"), ("fanout", "127.0.0.1:1"):
            done = self.run_to_end(EXAMPLES / name, "--listen", port, *rest)
            self.assertEqual(done.returncode, 1)
            self.assertIn("address already in use", done.stderr)

    def test_the_timeline_is_json(self):
        events = json.loads(self.run_to_end(EXAMPLES / "timeline").stdout)
        spans = {(event["name"], round(event["dur"]), event["args"]["outcome"])
                 for event in events if event["ph"] == "X"}
        self.assertLessEqual({("request", 900000, "timed out"), ("cache", 120000, "ok"),
                              ("database", 900000, "cancelled"),
                              ("cleanup", 150000, "ok")}, spans)
