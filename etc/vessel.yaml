# One vessel of the fleet in hub.yaml. It dials out, so it needs no address of its own.
node: petrel
secret_file: petrel.secret        # a copy of the hub's vessels/petrel.secret
state_dir: petrel-state

links:
  - transport: tcp                # any further link to the hub would be a fallback
    peer: hub
    connect: "127.0.0.1:9109"
    mode: semantic

services:
  - {type: http, listen: "127.0.0.1:8200"}

pipelines:
  - match: {from: [hub]}
    origin: "http://127.0.0.1:8280"     # the instruments that the hub polls
  - via: hub
