"""A real nats-server, and a case whose nodes meet through one."""

import json
import os
import shutil
import subprocess
import unittest

from .case import Case
from .origin import as_bytes
from .tools import wait_until

# Debian keeps it where only root's PATH looks.
PROGRAM = shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


class NatsServer:
    """`config` is the server's own, and may be changed while it is stopped."""

    def __init__(self, folder, address, config):
        self.address, self.url = address, f"nats://{address}"
        self.file = folder / f"nats-{address.port}.conf"
        self.log_file = self.file.with_suffix(".log")
        self.config = {"listen": str(address), **config}
        self.process = None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def start(self):
        self.file.write_text(json.dumps(self.config, default=str, indent=1))
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen([PROGRAM, "-c", self.file], stderr=log)
        wait_until(lambda: self.process.poll() is not None or "Server is ready" in self.log, "NATS is ready")
        assert self.process.poll() is None, self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    close = kill


@unittest.skipUnless(PROGRAM, "needs nats-server")
class NatsCase(Case):
    def new_server(self, **config):
        return self.closed_later(NatsServer(self.folder, self.address(), config))

    def server(self, **config):
        server = self.new_server(**config)
        server.start()
        return server

    @staticmethod
    def link(url, **options):
        return {"transport": "nats", "url": url, "mode": "semantic", "redial_max": "100ms",
                "reconnect_max": "100ms", **options}

    def start_shore(self, url, **options):
        self.shore = self.node("shore", links=[self.link(url, **options)],
                               pipelines=[{"origin": self.origin.url}])
        return self.shore

    def start_ship(self, url, **options):
        self.ship = self.node("ship", links=[self.link(url, peer="shore", **options)],
                              pipelines=[{"via": "shore"}])
        return self.ship

    def meet(self, url, **options):
        self.start_shore(url, **options).await_log("nats: connected")
        self.start_ship(url, **options)
        self.await_link()

    def fetch(self, body):
        """Has the origin serve `body` and the ship fetch it, exactly."""
        self.origin.serve(body)
        answer = self.ship.get()
        self.assertEqual(answer.status, 200, self.ship.log)
        self.assertTrue(answer.body == as_bytes(body), "the body changed on the way")
        return answer

    def await_service(self):
        with self.ship.showing_log():
            wait_until(lambda: self.ship.get().status == 200, "the ship is served")
