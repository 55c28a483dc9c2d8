"""Has nodes take the changes that a test has made to their `config`."""

import re
import socket

from .case import Case, readings
from .tools import ibid


class Reloading(Case):
    def try_reload(self, node):
        node.write_config()
        return ibid("reload", "-c", node.file)

    def reload(self, *nodes):
        for node in nodes:
            result = self.try_reload(node)
            self.assertEqual(result.returncode, 0, result.stderr + node.log)

    def assert_refused(self, node, words, line_has):
        before = node.status()["config"]["generation"]
        result = self.try_reload(node)
        config = node.status()["config"]

        self.assertEqual((result.returncode, config["generation"]), (1, before))
        self.assertIn(words, config["error"])
        self.assertIn(config["error"], result.stderr)
        self.assertIn(config["error"], node.log)
        line = int(re.match(re.escape(str(node.file)) + r":(\d+): ", config["error"])[1])
        self.assertIn(line_has, node.file.read_text().splitlines()[line - 1])

    def assert_link_undisturbed(self):
        self.assertEqual((self.cross(readings()).verdict, self.relay.connections), ("same", 1))

    def taken_address(self):
        listener = self.closed_later(socket.create_server(("127.0.0.1", 0)))
        return f"127.0.0.1:{listener.getsockname()[1]}"

    def assert_closed(self, address):
        with self.assertRaises(ConnectionRefusedError):
            socket.create_connection((address.host, address.port)).close()
