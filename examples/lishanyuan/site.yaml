# The Lishanyuan landslide in Hunan, as its study instrumented it.
# Its model describes that slope alone. For yours, run `slopewatch mine` on your own records.
station: lishanyuan
timezone: Asia/Shanghai
data_dir: /var/lib/slopewatch
sensors:
  DB01: {kind: gnss, port: /dev/serial/by-id/usb-receiver-1, azimuth: 210}
  DB02: {kind: gnss, port: /dev/serial/by-id/usb-receiver-2, azimuth: 210}
  YL01: {kind: rain, port: /dev/serial/by-id/usb-rs485, profile: dfrobot-sen0575}
model: model.json
siren: {relay: waveshare, port: /dev/serial/by-id/usb-rs485, address: 1}
mqtt: {url: "mqtts://broker.example:8883"}
confirm: broker
