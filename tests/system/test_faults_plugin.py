"""A plugin crashes or hangs."""

import os
import resource
import signal
import subprocess
import time
import unittest

from rig import Case
from rig.files import MOCKS
from rig.tools import IBID, IS_SANITIZED, PATIENCE

NAMED = 'in the plugin "broken"'
# The node checks for a stall four times within systemd's deadline.
CHECK_SECONDS = 0.05
QUICK = {"WATCHDOG_USEC": round(4 * CHECK_SECONDS * 1e6)}


class Broken(Case):
    def start(self, environment=None):
        node = self.new_node("ship", plugin_path=[MOCKS], services=[{"type": "broken"}])
        node.start(environment=environment)
        resource.prlimit(node.process.pid, resource.RLIMIT_CORE, (0, 0))
        self.addCleanup(node.process.kill)
        return node

    def misbehave(self, node, how, where):
        command = subprocess.Popen([IBID, "broken", how, where, "-c", node.file], stderr=subprocess.DEVNULL)
        self.addCleanup(command.wait)
        self.addCleanup(command.kill)
        return command

    def assert_dies_of(self, node, fatal):
        process, node.process = node.process, None
        status = process.wait(PATIENCE)
        if IS_SANITIZED and fatal in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE):
            self.assertRegex(node.log, r"ERROR: \w+Sanitizer")
        else:
            self.assertEqual(status, -fatal, node.log)

    def test_a_crash_names_the_plugin_and_keeps_its_signal(self):
        crashes = [("bus", "loop", signal.SIGBUS), ("fpe", "loop", signal.SIGFPE),
                   ("ill", "worker", signal.SIGILL), ("abort", "worker", signal.SIGABRT),
                   ("segv", "loop", signal.SIGSEGV),
                   *(("overflow", where, signal.SIGSEGV) for where in ("loop", "worker", "dedicated"))]
        for how, where, fatal in crashes:
            with self.subTest(how=how, where=where):
                node = self.start()
                self.misbehave(node, how, where)

                self.assert_dies_of(node, fatal)
                self.assertIn(f"error: crashed with {fatal.name}", node.log)
                self.assertIn(f"error: {fatal.name} came {NAMED}", node.log)

    def test_no_plugin_is_blamed_when_none_was_running(self):
        node = self.start()

        node.process.send_signal(signal.SIGABRT)

        self.assert_dies_of(node, signal.SIGABRT)
        self.assertIn("was sent SIGABRT", node.log)
        self.assertNotIn("plugin", node.log)

    def test_the_signal_of_systemds_watchdog_names_a_hung_plugin(self):
        node = self.start()
        self.misbehave(node, "block", "loop")
        node.await_log("hanging")

        node.process.send_signal(signal.SIGABRT)

        self.assert_dies_of(node, signal.SIGABRT)
        self.assertIn(NAMED, node.log)

    def test_a_hang_is_logged_and_a_second_sigterm_stops_the_node(self):
        for how, where, who in ("spin", "loop", "the event loop"), ("block", "worker", "a worker thread"):
            with self.subTest(where):
                node = self.start(QUICK)
                self.misbehave(node, how, where)
                node.await_log(NAMED)
                self.assertRegex(node.log, f"{who} has been stuck for [0-9.]+ s {NAMED}")

                node.process.terminate()
                with self.assertRaises(subprocess.TimeoutExpired):
                    node.process.wait(6 * CHECK_SECONDS)
                node.process.terminate()

                node.await_exit(1)
                self.assertEqual(node.log.count(NAMED), 2)

    def test_time_spent_stopped_in_a_plugin_is_no_hang(self):
        node = self.start({"WATCHDOG_USEC": 1_200_000})
        command = self.misbehave(node, "stop", "loop")
        os.waitpid(node.process.pid, os.WUNTRACED)
        earlier = node.log  # a busy machine may really have held up the start

        time.sleep(1)
        node.process.send_signal(signal.SIGCONT)

        self.assertEqual(command.wait(PATIENCE), 0)
        self.assertEqual(node.log, earlier)
        node.stop()


if __name__ == "__main__":
    unittest.main()
