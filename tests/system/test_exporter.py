"""Programs that know nothing of ibid, at both ends."""

import re
import shutil
import subprocess
import unittest

from rig import Case, run, wait_until

EXPORTER = shutil.which("prometheus-node-exporter")


@unittest.skipUnless(EXPORTER and shutil.which("curl"), "needs prometheus-node-exporter and curl")
class NodeExporter(Case):
    def scrape(self, address):
        """Returns the head and the body, or two empty texts if nothing answers."""
        result = run("curl", "-q", "--silent", "--noproxy", "*", "--compressed", "--include",
                     f"http://{address}/metrics")
        head, _, body = result.stdout.partition("\n\n")
        return head, body

    def start_exporter(self):
        address = self.address()
        exporter = subprocess.Popen(
            [EXPORTER, f"--web.listen-address={address}", "--log.level=error", "--collector.disable-defaults",
             "--collector.cpu", "--collector.meminfo", "--collector.loadavg", "--collector.time"])
        self.addCleanup(exporter.wait)
        self.addCleanup(exporter.kill)
        wait_until(lambda: self.scrape(address)[1], "the exporter answers")
        return address

    def test_curl_gets_a_diff_from_the_second_scrape_on(self):
        self.pair(shore_pipeline={"origin": f"http://{self.start_exporter()}"})

        for number, expected in enumerate(["full", "diff", "diff", "diff"], start=1):
            before = self.relay.size()
            head, body = self.scrape(self.ship.http)

            self.assertIn(f"Ibid-Verdict: {expected}; handler=text", head)
            served = re.search(r'\npromhttp_metric_handler_requests_total{code="200"} (\d+)\n', body)
            self.assertEqual(int(served[1]), number)
            if expected == "diff":
                self.assertLess(self.relay.size() - before, len(body) / 5)


if __name__ == "__main__":
    unittest.main()
