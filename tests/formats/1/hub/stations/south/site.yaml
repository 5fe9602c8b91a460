# The hub rewrites this file from the settings in force. It keeps only what you add to it about
# history: `events`, a sensor's `file` and the keys that go with it. To push, copy in-force.yaml.
station: south
data_dir: .
sensors:
  R: {kind: rain, port: 'tcp://127.0.0.1:39817', address: '2', register: '0', scale: '0.1', every: 1m}
  E: {kind: displacement, port: 'tcp://127.0.0.1:39817', address: '3', register: '0', scale: '0.1', every: 1m}
rules:
- name: downpour
  level: orange
  when: [R.rain_1h >= 20]
