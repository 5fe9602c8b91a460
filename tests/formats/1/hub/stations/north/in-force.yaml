station: north
page: {listen: "off"}
sensors:
  R: {kind: rain, port: "tcp://127.0.0.1:39309", address: 2, register: 0, scale: 0.1, every: 1m}
  E: {kind: displacement, port: "tcp://127.0.0.1:39309", address: 3, register: 0, scale: 0.1, every: 1m}
siren: {relay: waveshare, port: "tcp://127.0.0.1:39309"}
rules: [{name: downpour, level: orange, when: [R.rain_1h >= 20]}]

mqtt:
  url: mqtts://127.0.0.1:39183
  username: station-north
  password_file: mqtt.password
  ca: ca.pem
  batch: 0s
keys:
  hub: n3iHJA6NaRLHJ3Za+l/dwMdmy4aV+lrnADzvh4k2mas=
  operators:
    ada: eJ5npWciI6GvEBUxoLBT1wKwvdOc/Dz1+5WbuqdwyOY=
