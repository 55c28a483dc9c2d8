"""An ibid process, and a client of it."""

import concurrent.futures
import contextlib
import http.client
import json
import re
import signal
import subprocess

from .origin import as_bytes
from .tools import IBID, PATIENCE, caps, check_sanitizers, wait_until


class Answer:
    """`verdict` is the first word of Ibid-Verdict, and `details` are its parameters."""

    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()
        self.text = self.body.decode(errors="replace")
        self.verdict, *details = self.headers.get("Ibid-Verdict", "").split("; ")
        self.details = dict(detail.split("=") for detail in details)


def ask(address, method, target, body=None, headers=None):
    with contextlib.closing(http.client.HTTPConnection(address.host, address.port, PATIENCE)) as client:
        client.request(method, target, as_bytes(body), {"Host": address.name, **(headers or {})})
        return Answer(client.getresponse())


class Node:
    """`config` may be changed while the node is stopped."""

    def __init__(self, folder, name, http_address, admin_address, config, memory_cap=None):
        self.name, self.folder, self.http, self.admin = name, folder, http_address, admin_address
        self.admin.name = "localhost"
        self.file = folder / "node.yaml"
        self.state_dir = folder / "state"
        self.log_file = folder / "log"
        self.caps = caps(memory_cap)
        self.process = None
        self.clients = concurrent.futures.ThreadPoolExecutor(32)
        self.config = {"node": name, "state_dir": "state", **config,
                       "services": [{"type": "http", "listen": str(self.http)},
                                    {"type": "admin", "listen": str(self.admin)},
                                    *config.get("services", [])]}

    def write_config(self, text=None):
        self.file.write_text(text or json.dumps(self.config, default=str, indent=1))

    def start(self, command=(IBID,), environment=None, text=None):
        """`text` takes the place of `config`."""
        self.write_config(text)
        # Set last, so that a preloaded library acts on the node alone.
        variables = [f"{name}={value}" for name, value in (environment or {}).items()]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen([*self.caps, "env", *variables, *command, "run", "-c", self.file],
                                            stderr=log)
        self.await_log(f"{self.name} is running")

    def terminate(self):
        self.process.terminate()
        self.await_log("stopping")

    def await_exit(self, expected_status=0):
        process, self.process = self.process, None
        try:
            status = process.wait(PATIENCE)
        finally:
            process.kill()
        check_sanitizers(self.log)
        assert status == expected_status, f"{self.name} exited with {status}:\n{self.log}"

    def stop(self):
        self.process.terminate()
        self.await_exit()

    def kill(self):
        self.process.kill()
        self.await_exit(-signal.SIGKILL)

    def close(self):
        self.clients.shutdown(wait=False)
        if self.process:
            self.stop()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @contextlib.contextmanager
    def showing_log(self):
        try:
            yield
        except AssertionError as failure:
            raise AssertionError(f"{failure}; {self.name} has logged:\n{self.log}") from None

    def await_log(self, words):
        with self.showing_log():
            wait_until(lambda: self.process.poll() is not None or words in self.log, f"it logs '{words}'")
            assert words in self.log, f"it exited without logging '{words}'"

    def peak_memory(self):
        with open(f"/proc/{self.process.pid}/status") as status:
            return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])

    def status(self):
        return json.loads(ask(self.admin, "GET", "/status").body)

    def peer(self, name):
        return next((peer for peer in self.status()["peers"] if peer["name"] == name), {"up": False})

    def await_up(self, name):
        """Waits for the first ping too, so that the link is quiet afterwards."""
        with self.showing_log():
            wait_until(lambda: (peer := self.peer(name))["up"] and peer["rtt_ms"] is not None,
                       f"{name} is up")

    def await_down(self, name):
        with self.showing_log():
            wait_until(lambda: not self.peer(name)["up"], f"{name} is down")

    def await_active(self, count):
        wait_until(lambda: self.status()["active_requests"] == count, f"{self.name} has {count} requests")

    def get(self, target="/", headers=None):
        return ask(self.http, "GET", target, None, headers)

    def post(self, target, body, headers=None):
        return ask(self.http, "POST", target, body, headers)

    def begin_get(self, target="/", headers=None):
        """Returns a future."""
        return self.clients.submit(self.get, target, headers)

    def begin_post(self, target, body):
        return self.clients.submit(self.post, target, body)
