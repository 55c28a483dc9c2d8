# The end that waits, on NATS. It opens no port: like its vessels, it dials out to a server.
# To share the fleet, run this file on several machines. Each vessel is then served by one of them.
node: hub
secret_file: link.secret          # from `ibid keygen link.secret`
state_dir: hub-state              # one for each process

links:
  - transport: nats
    url: ["nats://127.0.0.1:4222"]      # list every server of a cluster, the nearest first

pipelines:
  - match: {path: /}
    origin: "http://127.0.0.1:8080"
