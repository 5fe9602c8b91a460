"""The gateway: site file, history files, store, the loop, uplink, siren and local page."""
