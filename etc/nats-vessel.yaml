# The end that dials, on NATS. Start `nats-server -a 127.0.0.1` and nats-hub.yaml too, in any order.
node: vessel
secret_file: link.secret          # a copy of the hub's
state_dir: vessel-state

links:
  - transport: nats
    peer: hub
    url: "nats://127.0.0.1:4222"  # tls://HOST:PORT across a real network
    # credentials_file: nats.login    # USER:PASSWORD, a token, or a .creds file
    # ca_file: nats-ca.pem            # if the system does not know the server's authority
    mode: semantic

services:
  - {type: http, listen: "127.0.0.1:8000"}

pipelines:
  - match: {path: /}
    via: hub
