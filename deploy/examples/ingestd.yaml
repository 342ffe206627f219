# Copy to /etc/ingestd/ingestd.yaml, and try it with "ingestd doctor --config". config.md has every key.
domain: /dev/shm/mxl
metrics: 127.0.0.1:9464
#cores: [2, 3]                 # polling cores; without this, one is chosen near the first port

ports:
  - name: red
    device: "0000:3b:00.0"     # see "ingestd-bind list"; for a kernel NIC, write "interface: eth2"
    address: 192.0.2.10/24
  - name: blue
    device: "0000:3b:00.1"
    address: 198.51.100.10/24

flows:
  - name: cam1
    sdp: cam1.sdp              # the sender's own SDP, relative to this file
    ports: [red, blue]         # one for each leg
