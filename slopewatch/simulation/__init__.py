"""Any site file, run by the real daemon on simulated devices and an accelerated clock."""
