# Copy to /etc/ingestd/ingestd.yaml, and try it with "ingestd doctor --config". config.md has every key.
domain: /dev/shm/mxl
metrics: 127.0.0.1:9464
#cores: [2, 3]                 # polling cores; without this, one is chosen near the first port
#state_dir: /var/lib/ingestd   # holds the connections; a second daemon needs its own

ptp: {domain: 127}             # watches the grandmaster, and the host's clock against it: see time.md

#nmos:                         # lets controllers find and switch the flows: see nmos.md
#  listen: 203.0.113.10:3212   # an address that Linux has, such as that of the management port
#  allow: [203.0.113.0/24]     # who may switch

ports:
  - name: red
    device: "0000:3b:00.0"     # see "ingestd-bind list"; for a kernel NIC, write "interface: eth2"
    address: 192.0.2.10/24
#    ptp_tap: ptp0             # relays PTP to ptp4l, if the host has no other way to it
  - name: blue
    device: "0000:3b:00.1"
    address: 198.51.100.10/24
#    ptp_tap: ptp1

flows:
  - name: cam1
    sdp: cam1.sdp              # the sender's own SDP, relative to this file
    ports: [red, blue]         # one for each leg
#  - name: cam1-audio
#    media: audio
#    format: 48000/8           # with no sdp, it waits for "ingestd connect" or a controller
#    group: cam1               # keeps it in step with the picture
#    ports: [red, blue]
#  - name: cam1-anc
#    media: data
#    format: 1080p59.94
#    group: cam1
#    ports: [red, blue]
