# Simulated sensors.
station: format-1
timezone: Asia/Shanghai
sensors:
  DB01: {kind: gnss, port: gnss, azimuth: 0, every: 10m}
  YL01: {kind: rain, port: rs485, profile: dfrobot-sen0575, every: 10m}
  EX01: {kind: displacement, port: rs485, address: 2, register: 0, scale: 0.1, every: 10m}
model: model.json
rules:
  - {name: downpour, level: orange, when: [YL01.rain_3h >= 100]}
siren: {relay: waveshare, port: rs485, address: 1, fallback_after: 60s}
outputs:
  barrier: {relay: waveshare, port: rs485, channel: 1, action: hold, level: red}
page: {listen: "off"}
