# The base station, which passes what it hears by radio on to the office. See station.yaml.
node: base
secret_file: link.secret
state_dir: base-state

links:
  - transport: serial
    peer: station                 # on a serial link, each end names the other
    device: /dev/serial/by-id/usb-YOUR_RADIO-if00-port0
    baud: 57600
    air_rate: 9600                # this and duplex are as at the station
    duplex: half
    keepalive: 10m
  - transport: tcp
    peer: office
    connect: "127.0.0.1:9009"     # the office's public address

pipelines:
  - match: {from: [station]}      # a node relays only for the peers named here
    via: office
