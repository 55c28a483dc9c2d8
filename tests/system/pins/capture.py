"""Records the frames of a scene between two nodes, and plays either end's back to a node of today."""

import hashlib
import json
import select
import socket

from rig.cable import End
from rig.files import contents
from rig.files_peer import Key
from rig.node import ask
from rig.tools import PATIENCE
from rig.wire import envelope

from . import stage, state
from .frames import Channel, Fragments, essence
from .packets import Conversation, derive, mac

# The ship dials.
ROLES = {"ship": b"dialler", "shore": b"listener"}
# Seconds of silence after which a step that is being recorded is taken to be over.
LULL = 0.5
# What makes an Ed25519 seed a key for OpenSSL.
PKCS8_FRONT = bytes.fromhex("302e020100300506032b657004220420")


def new_node(case, release, scene, name):
    config = json.loads(json.dumps(scene.get(name, {})).replace("ORIGIN", case.origin.url))
    config.setdefault("pipelines", [{"via": "shore"} if name == "ship" else {"origin": case.origin.url}])
    # That was the default of the release that was captured, and the frames show it.
    config["pipelines"] = [{"compare": "canonical", **pipeline} for pipeline in config["pipelines"]]
    config["links"] = [{"security": "plain", "mode": "semantic", **scene.get("link", {}),
                        **config.pop("link", {})}]
    node = case.new_node(name, **config)
    if "from_sample" in scene:
        state.unpack(release, node, *scene["from_sample"])
    return node


def start(case, node):
    """Returns a channel to it."""
    link, dials = node.config["links"][0], node.name == "ship"
    if link.get("transport") == "serial":
        end = case.closed_later(End(node.folder / "tty"))
        link.update(device=end.path, peer="shore" if dials else "ship")
        node.start()
        return Channel(Conversation(end.master, case.secret, dials))
    address = case.address()
    if dials:
        link.update(transport="tcp", peer="shore", connect=address)
        with address.listen() as listener:
            listener.settimeout(PATIENCE)
            node.start()
            connection = listener.accept()[0]
    else:
        link.update(transport="tcp", listen=address)
        node.start()
        connection = address.connect()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Channel(case.closed_later(connection))


def octets(message):
    return message.get("body", "").encode("latin-1")


def act_as_user(case, ship, step):
    if "command" in step:
        ship.config.update(step.get("config", {}))
        ship.write_config()
        printed = state.command(ship, step["command"]).stdout
        case.assertIn(step.get("prints", ""), printed)
        for folder, files in step.get("leaves", {}).items():
            case.assertEqual(contents(ship.folder / folder), {name: files[name].encode() for name in files})
    elif "request" in step:
        request, reply = step["request"], step.get("reply", {})
        answer = ask(ship.http, request.get("method", "GET"), request["target"], octets(request) or None,
                     request.get("headers"))
        case.assertEqual(answer.status, step.get("refused", reply.get("status", 200)), answer.text)
        if "reply" in step:
            case.assertEqual((answer.body, answer.verdict), (octets(reply), step["verdict"]))


def ready_origin(case, step):
    reply = step.get("reply", {})
    body, headers = octets(reply), reply.get("headers", {})
    if "Transfer-Encoding" in headers:
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    case.origin.requests.clear()
    case.origin.serve(body, reply.get("status", 200), headers)


def check_origin(case, step):
    if "reply" in step:
        request = step["request"]
        case.assertEqual([(seen.method, seen.target, seen.body) for seen in case.origin.requests],
                         [(request.get("method", "GET"), request["target"], octets(request))])


def carry(channels, is_done):
    """Passes frames between the two nodes, and returns them in the order in which they were sent."""
    lines = []
    while (ready := select.select(channels.values(), [], [], LULL)[0]) or not is_done():
        for channel in ready:
            channel.read()
        for name, other in ("ship", "shore"), ("shore", "ship"):
            while channels[name].frames:
                frame = channels[name].frames.pop(0)
                lines.append(f"{name} {frame.hex()}")
                channels[other].send(frame)
    return lines


def pin(release, title, scene):
    steps = []
    with stage(release) as case:
        nodes = {name: new_node(case, release, scene, name) for name in ("shore", "ship")}
        channels = {name: start(case, node) for name, node in nodes.items()}
        for step in [{}, *scene["steps"]]:
            ready_origin(case, step)
            user = nodes["ship"].clients.submit(act_as_user, case, nodes["ship"], step)
            steps.append({**step, "frames": carry(channels, user.done)})
            user.result()
            check_origin(case, step)
    lines = {name: channel.carrier.heard.hex() for name, channel in channels.items()
             if isinstance(channel.carrier, Conversation)}
    capture = {**scene, "steps": steps, "lines": lines}
    (release / f"wire/{title}.json").write_text(json.dumps(capture, indent=1) + "\n")


def frames_of(step):
    return [(name, bytes.fromhex(frame)) for name, frame in map(str.split, step["frames"])]


class Account(Key):
    def __init__(self, node):
        self.file = node.folder / "account.der"
        seed = (node.state_dir / "files/account.key").read_bytes().partition(b"\0")[2][:32]
        self.file.write_bytes(PKCS8_FRONT + seed)


def proofs(case, nodes, handshake):
    """All that depends on the nonces in the HELLO and OFFER of each end."""
    transcript = b"".join(map(envelope, handshake))
    found = [mac(derive(case.secret, "challenge"), role + transcript) for role in ROLES.values()]
    statement = b"ibid files greeting 1" + hashlib.sha256(transcript).digest()
    return found + [Account(node).sign(statement + name.encode()) for name, node in nodes.items()
                    if (node.state_dir / "files").exists()]


def replay(release, capture, live):
    """The node called `live` is today's. It must understand the other's frames, and send its own again."""
    with stage(release) as case:
        nodes = {name: new_node(case, release, capture, name) for name in ROLES}
        channel, fragments = start(case, nodes[live]), Fragments()
        then, now, renewed = [], [], {}
        for number, step in enumerate(capture["steps"]):
            ready_origin(case, step)
            user = nodes[live].clients.submit(act_as_user, case, nodes[live], step if live == "ship" else {})
            with nodes[live].showing_log():
                for sender, frame in frames_of(step):
                    for old, new in renewed.items():
                        frame = frame.replace(old, new)
                    crossed = frame
                    if sender != live:
                        channel.send(frame)
                    elif frame := fragments.join(frame):
                        crossed = channel.next_like(frame)
                        case.assertEqual(essence(crossed), essence(frame), f"in step {number}")
                    if len(then) < 4:
                        then.append(frame)
                        now.append(crossed)
                        if len(then) == 4:
                            renewed = dict(zip(proofs(case, nodes, then), proofs(case, nodes, now)))
                user.result()
                if live == "shore":
                    check_origin(case, step)


def pin_client_hello(release):
    with stage(release) as case:
        connection = start(case, new_node(case, release, {"link": {"security": "tls"}}, "ship")).carrier
        (release / "wire/client-hello.hex").write_text(connection.recv(4096).hex() + "\n")
