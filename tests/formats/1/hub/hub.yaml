# Simulated stations. The hub's key and passwords are left out.
mqtt: {url: "mqtts://127.0.0.1:39183", username: hub}
archive_username: hub-archive
notify: "json://127.0.0.1:35117/hook"
page: {listen: "off"}
