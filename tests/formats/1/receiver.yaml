# A simulated receiver.
station: format-1-receiver
sensors:
  DB01: {kind: gnss, port: gnss, azimuth: 0}
page: {listen: "off"}
