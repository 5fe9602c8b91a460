"""A simulated storm through the real station, on an accelerated clock."""
