"""`ibid fossil` as a user meets it, and the keys of the `fossil` service."""

import os
import signal
import subprocess
import unittest
from itertools import islice

from rig import Reply, ibid, run, wait_until
from rig.cards import COMPRESSED
from rig.fossil import (FossilCase, add_user, assert_sound, column, fossil, hashes, project_code,
                        public_hashes, url)
from rig.node import ask
from rig.tools import IBID, PATIENCE, check_sanitizers

OTHER_PROJECT = "ab" * 20


class Commands(FossilCase):
    def fails(self, status, words, *arguments, **options):
        result = ibid("fossil", *arguments, **options)
        self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
        self.assertIn(words, result.stderr)
        self.assertNotIn("s3cret", result.stderr)
        return result

    def assert_no_clone(self):
        self.assertEqual(list(self.folder.glob("copy*")), [])

    def pass_to(self, address, request):
        answer = ask(address, "POST", "/", request.body, {"Content-Type": COMPRESSED})
        return Reply(answer.body, headers={"Content-Type": answer.headers["Content-Type"]})

    def test_the_commands_are_in_the_help(self):
        for result in ibid("--help"), ibid("fossil", "--help"):
            self.assertEqual(result.returncode, 0)
            for usage in "clone URL REPO", "sync|pull|push REPO URL", "table list REPO":
                self.assertIn(f"ibid fossil {usage}", result.stdout)

    def test_misuse_is_named_without_repeating_a_password(self):
        good, copy = f"http://ada:s3cret@{self.address()}", self.path("copy")
        cases = [("say clone", []), ("say clone", [good]),
                 ("a URL and then a file", ["clone", good]),
                 ("a URL and then a file", ["clone", copy, good]),
                 ("a file and then a URL", ["sync", good, copy]),
                 ("a file and then a URL", ["pull", copy, good, good]),
                 ("no flag --url", ["push", copy, f"--url={good}"]),
                 ("--ca-file takes one file", ["clone", good, copy, "--ca-file"]),
                 ("its scheme", ["clone", "ada:s3cret@localhost", copy]),
                 ("one of http:// https://", ["clone", "ssh://ada:s3cret@localhost", copy]),
                 ("%2F", ["clone", "http://ada:1/s3cret@localhost", copy]),
                 ("bad escape", ["clone", "http://ada:s3cret%@localhost", copy]),
                 ("no user", ["clone", "http://:s3cret@localhost", copy]),
                 ("a port from 1", ["clone", "http://ada:s3cret", copy]),
                 ("no blanks", ["clone", "http://localhost/a\r\nb: c", copy]),
                 ("IBID_FOSSIL_PASSWORD", ["clone", "http://ada@localhost", copy]),
                 ("-c", ["clone", "ibid://shore", copy])]

        for words, arguments in cases:
            with self.subTest(arguments):
                self.assertIn("usage: ibid fossil", self.fails(2, words, *arguments).stderr)
        self.assert_no_clone()

    def test_a_failure_names_its_cause(self):
        stranger = self.origin.url.replace("//", "//ada:s3cret@")
        self.fails(1, "refused", "clone", url(self.address(), "ada:s3cret"), self.path("copy"))
        for status, kind, words in [(200, "text/html", "not a Fossil repository"),
                                    (404, "text/plain", "HTTP status 404: <p>Hello"),
                                    (401, "text/html", "HTTP authentication"),
                                    (200, COMPRESSED, "cannot read the server's reply")]:
            self.origin.serve("<p>Hello\n", status, {"Content-Type": kind})
            self.fails(1, words, "clone", stranger, self.path("copy"))
        self.fails(1, "copy.fossil", "pull", self.path("copy"), stranger)
        self.assert_no_clone()
        self.fails(1, "already exists", "clone", stranger, self.blank())

    def test_a_password_may_have_escapes_or_be_in_the_environment_and_is_not_stored(self):
        served, password = self.blank(), "s3cret/@:% ?#"
        add_user(served, "nobody", "")
        add_user(served, "a@b", "goi", password)
        address = self.hub(served).fossil
        copy = self.path("copy")

        self.fails(1, "login failed", "clone", url(address, "a%40b:s3cret"), copy)
        self.ibid_fossil("clone", url(address, "a%40b:s3cret%2F@:%25%20%3F%23"), copy)
        result = ibid("fossil", "sync", copy.name, url(address, "a%40b"), cwd=self.folder,
                      env={**os.environ, "IBID_FOSSIL_PASSWORD": password})

        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn(b"s3cret", copy.read_bytes())
        self.assertEqual(column(copy, "SELECT value FROM config WHERE name = 'last-sync-url'"),
                         {url(address, "a%40b")})

    def test_a_clone_with_no_login_belongs_to_whoever_made_it(self):
        copy = self.path("copy")
        ibid("fossil", "clone", url(self.hub(self.blank()).fossil, None), copy,
             env={**os.environ, "USER": "bo"})
        self.assertEqual(column(copy, "SELECT login FROM user WHERE cap = 's'"), {"bo"})

    def test_redirects_are_followed_once_for_all_rounds(self):
        served = self.blank()
        address = self.hub(served).fossil
        moves = {"/old/a?q": (301, "b"), "/old/b": (302, "/new"), "/new": (307, self.origin.url[5:] + "/far"),
                 "/far": (308, url(address, None))}
        self.origin.answer = lambda request: Reply(b"", moves[request.target][0],
                                                   {"Location": moves[request.target][1]})

        self.ibid_fossil("clone", f"{self.origin.url}/old/a?q#part", self.path("copy"))

        self.assertEqual([request.target for request in self.origin.requests], list(moves))
        self.assertEqual(hashes(self.path("copy")), hashes(served))

    def test_a_redirect_that_leads_nowhere_fails(self):
        for location, words in ("/again", "10 in a row"), ("ibid://shore", "from http:// to ibid://"):
            self.origin.serve("", 302, {"Location": location})
            self.fails(1, words, "clone", self.origin.url, self.path("copy"))

    def test_ten_redirects_in_a_row_are_followed(self):
        def count_down(request):
            left = int(request.target[1:]) - 1
            return Reply(b"", 302, {"Location": f"/{left}" if left else url(address, None)})

        address, self.origin.answer = self.hub(self.blank()).fossil, count_down
        self.fails(1, "10 in a row", "clone", f"{self.origin.url}/11", self.path("copy"))
        self.ibid_fossil("clone", f"{self.origin.url}/10", self.path("copy"))

    def test_a_lost_round_is_sent_again(self):
        served = self.blank()
        address = self.hub(served).fossil
        self.origin.answer = lambda request: (Reply(status=502) if len(self.origin.requests) == 1
                                              else self.pass_to(address, request))

        result = self.ibid_fossil("clone", self.origin.url, self.path("copy"))

        self.assertIn("HTTP status 502; trying again", result.stderr)
        self.assertEqual(hashes(self.path("copy")), hashes(served))

    def test_https_needs_a_trusted_certificate(self):
        served, pem = self.blank(), self.folder / "server.pem"
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", pem, "-out", pem,
            "-subj", "/CN=hub", "-addext", "subjectAltName=IP:127.0.0.1")
        secure = f"https://{self.hub(served, cert_file=pem, key_file=pem).fossil}"

        self.fails(1, "no trusted authority", "clone", secure, self.path("copy"))
        self.ibid_fossil("clone", secure, self.path("copy"), "--ca-file", pem)

        self.assertEqual(hashes(self.path("copy")), hashes(served))

    def begin_clone(self, source):
        clone = self.enterContext(subprocess.Popen([IBID, "fossil", "clone", source, self.path("copy")],
                                                   text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(clone.kill)
        return clone

    def begin_stalled_clone(self, served):
        """Returns once it has had its first reply, and `origin` holds the second."""
        address = self.hub(served).fossil

        def answer(request):
            if self.origin.requests:
                self.origin.held_target = "/"
            return self.pass_to(address, request)

        self.origin.answer = answer
        clone = self.begin_clone(self.origin.url)
        self.origin.await_requests(2)
        return clone

    def test_a_long_clone_shows_progress_and_then_a_summary(self):
        served = self.history()
        clone = self.begin_stalled_clone(served)
        count = len(public_hashes(served))

        progress = next(line for line in islice(clone.stderr, 6) if "received 0" not in line)
        self.origin.release()
        summary, _ = clone.communicate(timeout=PATIENCE)

        self.assertRegex(progress, rf"received {count} artifacts \([\d.]+ kB\); .*; [\d.]+ (kB|bytes)/s")
        self.assertRegex(summary, rf"\Areceived {count} artifacts.*; sent 0 .*\d rounds in .* s\n\Z")
        self.assertEqual(clone.returncode, 0)

    def test_progress_counts_a_reply_that_is_still_arriving(self):
        listener = self.closed_later(self.address().listen())
        listener.settimeout(PATIENCE)
        clone = self.begin_clone("http://%s:%d" % listener.getsockname())
        server = self.closed_later(listener.accept()[0])
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {COMPRESSED}\r\nContent-Length: 9000\r\n\r\n"
        server.sendall(head.encode() + bytes(4000))

        progress = next(line for line in islice(clone.stderr, 6) if "(0 bytes)" not in line)
        self.assertIn("(4.0 kB)", progress)

    def test_an_interrupted_clone_leaves_no_file(self):
        for number in signal.SIGINT, signal.SIGTERM:
            self.origin.requests.clear()
            self.origin.held_target = None
            clone = self.begin_stalled_clone(self.blank())
            self.assertTrue(list(self.folder.glob("copy*")))

            clone.send_signal(number)
            _, said = clone.communicate(timeout=PATIENCE)

            check_sanitizers(said)
            self.assertEqual(clone.returncode, 1)
            self.assertIn("interrupted", said)
            self.assert_no_clone()


class Service(FossilCase):
    def refuses(self, verb, status, words, *services):
        node = self.new_node("hub", services=[{"type": "fossil", **service} for service in services])
        node.write_config()
        result = ibid(verb, "-c", node.file)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(words, result.stderr)
        self.assertNotIn("s3cret", result.stderr)

    def test_a_mistake_in_the_config_is_named(self):
        file = {"repository": "a.fossil"}
        self.refuses("check", 2, '"repository" must name', {"listen": self.address()})
        self.refuses("check", 2, "40 hexadecimal digits", {**file, "project_code": "abc"})
        self.refuses("check", 2, '"seed_from": a URL', {**file, "seed_from": "ftp://ada:s3cret@localhost"})

    def test_a_repository_of_another_project_or_of_a_taken_name_stops_the_start(self):
        served = self.blank()
        self.refuses("run", 1, f"drift: {served} has {project_code(served)}",
                     {"repository": served, "project_code": OTHER_PROJECT})
        self.refuses("run", 1, 'two repositories are named "blank"', *[{"repository": served}] * 2)

    def test_a_missing_or_damaged_repository_is_refused_alone_until_it_is_restored(self):
        self.path("damaged").write_bytes(self.blank().read_bytes()[:5000])
        addresses = {name: self.address() for name in ("missing", "damaged", "unseeded", "blank")}
        services = {name: {"type": "fossil", "repository": self.path(name), "listen": address}
                    for name, address in addresses.items()}
        services["unseeded"]["seed_from"] = url(addresses["blank"], login="ada")
        node = self.node("hub", services=list(services.values()))

        def statuses():
            return [ask(address, "GET", "/").status for address in addresses.values()]

        node.await_log("missing.fossil does not exist")
        node.await_log(f"cannot serve {self.path('damaged')}")
        node.await_log("give the password")
        self.assertEqual(statuses(), [503, 503, 503, 200])
        self.assertEqual([activity["state"] for service in node.status()["services"]
                          for activity in service["activities"]], ["failed", "failed", "failed", "idle"])

        for name in "missing", "damaged", "unseeded":
            self.blank("spare").rename(self.path(name))
        wait_until(lambda: statuses() == [200] * 4, "all are served")
        self.ibid_fossil("clone", url(addresses["damaged"]), self.path("copy"))

    def test_a_project_code_alone_makes_an_empty_repository_that_takes_a_push(self):
        theirs, made = self.history(), self.path("made")
        address = self.hub(made, project_code=project_code(theirs).upper()).fossil
        self.assertEqual((project_code(made), hashes(made)), (project_code(theirs), set()))
        add_user(made, "ada", "i")

        fossil("push", "--once", url(address), "-R", theirs)

        self.assertEqual(hashes(made), public_hashes(theirs))
        self.assertEqual(column(made, "SELECT ipaddr FROM rcvfrom"), {address.host})

    def test_a_seed_is_tried_until_it_answers(self):
        source, seeded = self.history(), self.path("seeded")
        first = self.new_hub(source, "first")
        second = self.hub(seeded, "second", seed_from=url(first.fossil), project_code=project_code(source))
        second.await_log("trying again in 1 s")
        self.assertEqual(ask(second.fossil, "GET", "/").status, 503)

        first.start()
        wait_until(lambda: ask(second.fossil, "GET", "/").status == 200, "it is seeded")

        self.assertEqual(hashes(seeded), public_hashes(source))
        self.assertEqual(column(seeded, "SELECT name FROM unversioned"), {"chart.txt"})
        self.assertNotIn(":pw", second.log)
        assert_sound(seeded)

    def test_a_seed_of_another_project_is_not_taken(self):
        node = self.hub(self.path("seeded"), seed_from=url(self.hub(self.blank()).fossil),
                        project_code=OTHER_PROJECT)
        node.await_log(f"not {OTHER_PROJECT}")
        node.stop()
        self.assertEqual(list(self.folder.glob("seeded*")), [])

    def test_a_node_stops_in_the_middle_of_seeding(self):
        self.origin.hold("/")
        node = self.hub(self.path("seeded"), seed_from=self.origin.url)
        self.origin.await_requests(1)
        node.stop()
        self.assertEqual(list(self.folder.glob("seeded*")), [])

    def test_what_is_not_a_sync_gets_an_explanation(self):
        address = self.hub(self.blank()).fossil
        too_long = {"Content-Type": COMPRESSED, "Content-Length": 300 << 20}
        for method, headers, status, words in [("GET", {}, 200, "fossil clone"),
                                               ("POST", {}, 415, COMPRESSED),
                                               ("POST", too_long, 413, "at most")]:
            answer = ask(address, method, "/timeline", None, headers)
            self.assertEqual(answer.status, status)
            self.assertIn(words, answer.text)


if __name__ == "__main__":
    unittest.main()
