"""Real clients, unchanged, through two nodes."""

import json
import os
import random
import re
import shutil
import subprocess
import unittest

from rig import Case, Reply, run, wait_until
from rig.node import ask

FIRMWARE = random.Random(1).randbytes(3 << 20)


def needs(program):
    return unittest.skipUnless(shutil.which(program), f"needs {program}")


@needs("curl")
class Curl(Case):
    def setUp(self):
        super().setUp()
        self.origin.answer = self.serve_firmware
        self.pair()
        self.file = self.folder / "firmware"

    @staticmethod
    def serve_firmware(request):
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
            return Reply(FIRMWARE)
        first, last = int(wanted[1]), int(wanted[2] or len(FIRMWARE) - 1)
        return Reply(FIRMWARE[first:last + 1], 206,
                     {"Content-Range": f"bytes {first}-{last}/{len(FIRMWARE)}"})

    def curl(self, *options):
        result = run("curl", "-q", "-sS", "--fail", "--noproxy", "", "--proxy", f"http://{self.ship.http}",
                     "-o", self.file, *options, "http://station/firmware")
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.file.read_bytes()

    def test_a_range(self):
        self.assertEqual(self.curl("--range", "1000-1999"), FIRMWARE[1000:2000])

    def test_a_download_resumes_where_it_stopped(self):
        self.file.write_bytes(FIRMWARE[:1000000])
        self.assertTrue(self.curl("-C", "-") == FIRMWARE)
        self.assertLess(self.relay.size(), len(FIRMWARE) - 900000)


@needs("git")
class Git(Case):
    def git(self, *arguments):
        result = run("git", "-c", "user.name=A", "-c", "user.email=a@quay.example", *arguments,
                     cwd=self.folder, env=self.environment)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def run_backend(self, request):
        path, _, query = request.target.partition("?")
        variables = {f"HTTP_{name.upper().replace('-', '_')}": value
                     for name, value in request.headers.items()}
        output = subprocess.check_output(["git", "http-backend"], input=request.body, env={
            **self.environment, **variables, "GIT_PROJECT_ROOT": str(self.folder), "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.method, "PATH_INFO": path, "QUERY_STRING": query, "REMOTE_USER": "a",
            "CONTENT_TYPE": request.headers.get("Content-Type", "")})
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(body, int(headers.pop("Status", "200")[:3]), headers)

    def commit(self, repository, name, content):
        (self.folder / repository / name).write_bytes(content)
        self.git("-C", repository, "add", name)
        self.git("-C", repository, "commit", "-m", name)

    def test_clone_and_push(self):
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1"}
        self.origin.answer = self.run_backend
        self.pair()
        self.git("init", "charts")
        self.commit("charts", "firmware", FIRMWARE)

        self.git("clone", f"http://{self.ship.http}/charts", "copy")
        self.assertTrue((self.folder / "copy/firmware").read_bytes() == FIRMWARE)
        self.commit("copy", "notes", b"high water at noon")
        self.git("-C", "copy", "push", "origin", "HEAD:refs/heads/ship")
        self.assertEqual(self.git("-C", "charts", "show", "ship:notes"), "high water at noon")


@needs("prometheus")
class Prometheus(Case):
    def serve_metrics(self, request):
        steady = "".join(f'tide_metres{{gauge="{number}"}} {number / 8}\n' for number in range(100))
        return Reply(f"{steady}scrapes_total {len(self.origin.requests)}\n",
                     headers={"Content-Type": "text/plain; version=0.0.4"})

    def query(self, expression):
        try:
            answer = ask(self.web, "GET", f"/api/v1/query?query={expression}")
        except ConnectionError:
            return []
        results = json.loads(answer.body)["data"]["result"] if answer.status == 200 else []
        return [float(result["value"][1]) for result in results]

    def test_it_scrapes_through_proxy_url_and_only_changes_cross(self):
        self.origin.answer = self.serve_metrics
        self.pair(shore_pipeline={"match": {"host": "station"}})
        self.web = self.address()
        (self.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "quay", "scrape_interval": "500ms", "proxy_url": f"http://{self.ship.http}",
            "static_configs": [{"targets": ["station:9100"]}]}]}))
        prometheus = subprocess.Popen(
            ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
             f"--web.listen-address={self.web}", "--log.level=error"], cwd=self.folder)
        self.addCleanup(prometheus.wait)
        self.addCleanup(prometheus.kill)

        wait_until(lambda: self.query("scrapes_total>=2"), "Prometheus has scraped three times")
        self.assertEqual(self.query("sum(tide_metres)"), [sum(range(100)) / 8])
        self.assertGreaterEqual(self.ship.peer("shore")["verdicts"]["diff"], 2)


if __name__ == "__main__":
    unittest.main()
