"""The station beside its peers, and at its real job. See `python -m benchmarks.station -h`."""
