# The end that asks. Programs here call the http service as if it were the origin.
# Paths are relative to this file. Start it with: ibid run -c ship.yaml
node: ship
secret_file: link.secret          # from `ibid keygen link.secret`; both ends need the same one
state_dir: ship-state             # what has crossed is kept here, so a restart costs little

links:
  - transport: tcp
    peer: shore
    connect: "127.0.0.1:9009"     # where shore listens; a name or [IPv6] address works too
    mode: semantic                # always save bytes; the default, auto, does so only on a slow link

services:
  - {type: http, listen: "127.0.0.1:8000"}
  - {type: admin, listen: "127.0.0.1:8001"}     # a page at /, and /metrics for Prometheus

pipelines:                        # the first match wins
  - match: {path: /}
    via: shore
